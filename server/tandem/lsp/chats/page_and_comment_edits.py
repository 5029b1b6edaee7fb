"""Tandem's own changes to open documents, other than applying a stage."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from ..documents import Document
from .services import EditorServices

_SYNC_SECONDS = 2


async def rewrite(document: Document, text: str, services: EditorServices) -> None:
    """Ask the editor to set `text`, and wait for its `didChange`, which some editors delay.

    The editor may have skipped the edit, so check `document.text` afterwards.
    """
    if document.text == text:
        return
    documents = services.documents
    version, typed_at = document.version, documents.typed_at
    await services.edits.rewrite(document, text)
    await settled(
        lambda: document.version != version or documents.get(document.uri) is not document,
        _SYNC_SECONDS,
    )
    if document.text == text:
        documents.typed_at = typed_at  # that change was not the user's typing


async def settled(condition: Callable[[], object], seconds: float) -> None:
    """Wait until `condition` holds, but no longer than `seconds`."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
