"""The stage as JSON, for a client that shows the review itself."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tandem.workspace.disk.files import FileState
from tandem.workspace.editor.uris import uri_of
from tandem.workspace.merge.git_patch import line_counts
from tandem.workspace.merge.hunks import hunks
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText

from .review.review import Review


async def changes_of(review: Review) -> dict[str, Any]:
    view, pending = review.view, await review.view.pending()

    def described(change: Change) -> dict[str, Any]:
        added, removed = line_counts(change)
        kind = "created" if not change.base else "modified" if change.new else "deleted"
        return {
            "path": view.name_of(change.path),
            "uri": uri_of(change.path),
            "kind": kind,
            "added": added,
            "removed": removed,
            "conflict": change.path in pending.conflicts,
            "old": _text(change.base, change.path),
            "new": _text(change.new, change.path),
            "hunks": [asdict(hunk) for hunk in hunks(change)],
        }

    files = await asyncio.to_thread(lambda: list(map(described, pending.changes)))
    return {"chat": review.chat.id, "verified": await review.verified(), "files": files}


def _text(state: FileState | None, path: Path) -> str | None:
    """None for a binary file."""
    text = FileText.decode(state.data if state else b"", path)
    return None if text.binary else text.plain
