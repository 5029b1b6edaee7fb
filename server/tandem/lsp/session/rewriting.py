"""Tandem's own changes to open documents, other than applying a stage."""

import asyncio
from contextlib import suppress

from ..documents import Document, Documents
from .edits import Edits

_SYNC_SECONDS = 2


async def rewrite(document: Document, text: str, documents: Documents, edits: Edits) -> None:
    """Ask for `text`, and wait for the editor's echo, which some hold back.

    The editor may have passed over the edit: `document.text` tells.
    """
    if document.text == text:
        return
    version, typed_at = document.version, documents.typed_at
    await edits.rewrite(document, text)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SYNC_SECONDS):
            while document.version == version:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
    if document.text == text:
        documents.typed_at = typed_at
