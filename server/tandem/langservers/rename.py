"""A server's answer to a rename, as checked splices."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.buffers import path_of
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.lines import with_lf
from tandem.workspace.text.positions import Encoding, Mapper
from tandem_tools.contract import Splice, ToolError

from .lsp_types import Edit, WorkspaceEdit


class Rewrite(Frozen):
    """What a rename does to one file."""

    name: str
    before: str
    splices: Sequence[Splice]

    @property
    def after(self) -> str | None:
        """None if the splices overlap, which the edit itself reports."""
        with suppress(ValueError):
            return FileText(self.before).spliced(self.splices).plain
        return None

    def plan(self, text: str) -> Sequence[Splice]:
        if text != self.before:
            raise ToolError(f"Nothing was renamed, since {self.name} changed meanwhile. Try again.")
        return self.splices

    def check(self, old: str, new: str) -> None:
        """Some servers work from the disk, and would overwrite staged or unsaved text."""
        # As a whole first, since a server may send only the letters that differ.
        if (after := self.after) is not None and _only_renames(self.before, after, old, new):
            return
        for splice in self.splices:
            replaced = self.before[splice.start : splice.end]
            if "\n" in replaced:
                fits = _only_renames(replaced, splice.text, old, new)
            elif replaced:  # It may write a little more, such as `{old: new}` for `{old}`.
                fits = old in replaced
            else:
                fits = old in self.before[max(splice.start - len(old), 0) : splice.end + len(old)]
            if not fits:
                raise ToolError(
                    f"Nothing was renamed: the server's edit to {self.name} would change more than"
                    " the name, as it has not seen that file's latest text. Use Edit."
                )


def _only_renames(before: str, after: str, old: str, new: str) -> bool:
    longer, shorter = sorted((old, new), key=len, reverse=True)
    before, after = (text.replace(longer, "\0").replace(shorter, "\0") for text in (before, after))
    return before == after


def edits_by_file(answer: WorkspaceEdit) -> dict[Path, list[Edit]]:
    by_uri = list((answer.changes or {}).items())
    if answer.document_changes is not None:
        by_uri = [
            ((edit.document or {}).get("uri", ""), edit.edits) for edit in answer.document_changes
        ]
    edits: dict[Path, list[Edit]] = defaultdict(list)
    for uri, some in by_uri:
        path = path_of(uri)
        if path is None:
            raise ToolError("Nothing was renamed, since that would move files. Use Move and Edit.")
        edits[path] += some
    return {path: edits[path] for path in sorted(edits) if edits[path]}


def splices_of(edits: Sequence[Edit], text: str, encoding: Encoding) -> list[Splice]:
    offset = Mapper(text, encoding).offset
    splices = (
        Splice(
            offset(edit.range.start), offset(edit.range.end), with_lf(edit.text).lstrip("\ufeff")
        )
        for edit in edits
    )
    return list(dict.fromkeys(splices))  # A file that is reached through a link may come twice.
