"""Brings back the draft of a new chat after a restart.

A chat is in the journal only once it has been sent. Until then, an empty file that is named
after it says which project its page belongs to.
"""

from pathlib import Path

from tandem.app.session import ChatSession
from tandem.workspace.disk.files import FileState, write_state

from ..documents import CHAT_PAGE
from .chat_page import below_heading, text_of, write_page
from .services import EditorServices


async def new_chat_with_last_draft(services: EditorServices, root: Path) -> ChatSession:
    engine, user_paths = services.engine, services.engine.user_paths
    marks = user_paths.for_project(root) / "unsent"
    session = await engine.new_chat(root)
    earlier = sorted(marks.glob("[!.]*"), key=lambda mark: mark.stat().st_mtime, reverse=True)
    write_state(marks / session.id, FileState(b"", 0o600))
    for mark in earlier:
        page = user_paths.for_chat(mark.name) / CHAT_PAGE
        if await engine.is_stored(mark.name) or not page.exists():
            write_state(mark, None)
        # A page without a draft is left alone, since another editor may have it open.
        elif below_heading(text := text_of(page, services.documents)).strip():
            write_page(user_paths.for_chat(session.id) / CHAT_PAGE, text)
            write_state(page, None, root=page.parent.parent)
            write_state(mark, None)
            break
    return session
