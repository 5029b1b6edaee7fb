"""Completes `@files` and `/commands` in the draft on a chat's page."""

import asyncio
import re

from lsprotocol import types

from tandem.app.commands.table import COMMANDS, slash_names
from tandem.app.present.following import matching
from tandem.app.session import ChatSession
from tandem.wording import one_line
from tandem.workspace.text.positions import Mapper, Position

from ..documents import Document
from .chat_page import below_heading
from .editor import EditorServices

_MENTION = re.compile(r"(?:^|\s)@(\S*)\Z")
_COMMAND = re.compile(r"\s*/(\S*)")


async def completions(
    services: EditorServices, session: ChatSession, document: Document, at: types.Position
) -> types.CompletionList:
    mapper = Mapper(document.text, services.documents.encoding)
    offset = mapper.offset(Position(at.line, at.character))
    draft = below_heading(document.text[:offset].replace("\r\n", "\n"))
    if found := _MENTION.search(draft[-500:]):
        about = dict.fromkeys(await session.edits.file_names(), "")
        kind = types.CompletionItemKind.File
    elif found := _COMMAND.fullmatch(draft):
        settings = await session.frontend.settings(session.root)
        own = await asyncio.to_thread(services.engine.project(session.root).commands, settings)
        about = {each.name: each.description for each in own}
        about |= {typed: COMMANDS[name].help for typed, name in slash_names().items()}
        kind = types.CompletionItemKind.Function
    else:
        return types.CompletionList(is_incomplete=False, items=[])
    start = mapper.position(offset - len(found[1]))
    span = types.Range(types.Position(start.line, start.character), at)
    items = [
        types.CompletionItem(
            name,
            kind=kind,
            detail=one_line(about[name]) or None,
            sort_text=f"{rank:03}",
            text_edit=types.TextEdit(span, f'"{name}"' if " " in name else name),
        )
        for rank, name in enumerate(matching(found[1], [*about]))
    ]
    return types.CompletionList(is_incomplete=True, items=items)
