"""Where a run takes place: its project, the lines in focus, and the comment that asked for it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tandem.app.frontend import Focus
from tandem.config.paths import project_root
from tandem.core.messages import Reply
from tandem.core.middleware import Middleware
from tandem.errors import Refused
from tandem.workspace.buffers import path_of
from tandem.workspace.disk.files import read_state
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.positions import Mapper, Position

from ..documents import Document, Documents
from ..instruction_comments import Instruction, instructions, without
from .arguments import RunArgs
from .page_and_comment_edits import rewrite
from .services import EditorServices

_LINES_BEFORE, _LINES_AFTER = 5, 25
_UNTITLED_LINES = 300
_REMOVAL_ATTEMPTS = 3


def root_for(path: Path | None, folders: Sequence[Path]) -> Path:
    """The file's workspace folder; for a file outside them all, its repository if it has one."""
    if path is None:
        return folders[0] if folders else project_root(Path.cwd())
    if holding := [folder for folder in folders if path.is_relative_to(folder)]:
        return max(holding, key=lambda folder: len(folder.parts))
    own = project_root(path.parent)
    return own if (own / ".git").exists() or not folders else folders[0]


def focus_of(start: RunArgs, documents: Documents) -> Focus | None:
    if start.uri is None:
        return None
    path = path_of(start.uri)
    document = documents.get(start.uri) or (documents.at(path) if path else None)
    text = document.text if document else _saved_text(path)
    if start.comment is not None:
        comment = find_instruction(text, start.prompt, start.comment)
        if comment is None:
            raise Refused("That comment has changed. Choose the action again.")
        text, offset = without(comment, text)
        line = Mapper(text, "utf-32").position(offset).line
        first, stop = max(line - _LINES_BEFORE, 0), line + _LINES_AFTER
        return Focus(path, first + 1, _lines(text, first, stop), asked_at=line + 1)
    if start.range and start.range.start != start.range.end:
        first, end = start.range.start.line, start.range.end
        return Focus(path, first + 1, _lines(text, first, end.line + (end.character > 0)))
    if path is None:
        return Focus(None, 1, _lines(text, 0, _UNTITLED_LINES))
    return Focus(path, asked_at=start.range.start.line + 1 if start.range else None)


def find_instruction(text: str, prompt: str, line: int) -> Instruction | None:
    """The user may have typed since the action was offered, so the line is only a hint."""
    near = Mapper(text, "utf-32").offset(Position(line, 0))
    same = [each for each in instructions(text) if each.text == prompt]
    return min(same, key=lambda each: abs(each.start - near), default=None)


class CommentRemoval(Middleware):
    """Removes the comment once the model has replied, and before its calls can see it.

    If the model cannot be reached, the comment is still there to be run again.
    """

    def __init__(
        self, document: Document, prompt: str, line: int, services: EditorServices
    ) -> None:
        self._uri, self._prompt, self._line, self._services = document.uri, prompt, line, services
        self._alike = _count(document.text, prompt)
        self._has_replied = False

    async def after_model(self, reply: Reply) -> Reply:
        if not self._has_replied:
            self._has_replied = True
            await self._remove()
        return reply

    async def _remove(self) -> None:
        for _ in range(_REMOVAL_ATTEMPTS):  # an editor skips an edit if the user typed first
            document = self._services.documents.get(self._uri)
            if document is None:
                return
            text = document.text
            comment = find_instruction(text, self._prompt, self._line)
            if comment is None or _count(text, self._prompt) < self._alike:
                return
            left, _ = without(comment, text)
            await rewrite(document, left, self._services)
            if document.text == text:
                return


def _count(text: str, prompt: str) -> int:
    return sum(each.text == prompt for each in instructions(text))


def _lines(text: str, first: int, stop: int) -> str:
    mapper = Mapper(text, "utf-32")
    return FileText(
        text[mapper.offset(Position(first, 0)) : mapper.offset(Position(stop, 0))]
    ).plain


def _saved_text(path: Path | None) -> str:
    with suppress(OSError):
        if state := path and read_state(path):
            return FileText.decode(state.data, path).plain
    return ""
