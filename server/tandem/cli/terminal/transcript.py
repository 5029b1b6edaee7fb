"""Prints a chat's items, live or reopened, into the terminal's scrollback."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from tandem.app.chat_state import (
    AttemptsItem,
    DecisionItem,
    EndingItem,
    Item,
    ItemChange,
    JobItem,
    NoticeItem,
    QuestionItem,
    SummaryItem,
    TextItem,
    ToolItem,
    UserItem,
)
from tandem.app.events import ON_DISK
from tandem.app.present.following import Additions
from tandem.app.present.status_lines import attempt_line, brief, failure_line
from tandem.wording import counted

TODO_MARKS = {"pending": "☐", "in_progress": "▸", "completed": "☑"}
_LEVEL_STYLES = {"info": "dim", "warning": "yellow", "error": "red"}


class Stream(Protocol):
    """Text that is still arriving. Lines that are final come with the blank one before them."""

    def add(self, text: str) -> list[str]:
        """Those that have become final."""
        ...

    def finish(self) -> list[str]: ...

    def unfinished(self) -> list[str]: ...


class Renderer(Protocol):
    """Turns text into lines that are safe for a terminal."""

    def text(self, text: str, style: str = "", *, prefix: str = "") -> list[str]: ...

    def row(self, *parts: tuple[str, str]) -> str: ...

    def patch(self, text: str) -> list[str]: ...

    def stream(self, kind: str) -> Stream: ...


class Transcript:
    def __init__(self, renderer: Renderer, write: Callable[[Sequence[str]], None]) -> None:
        self._renderer, self._write = renderer, write
        self._additions = Additions()
        self._stream: tuple[int, Stream] | None = None
        """With the index of its item."""
        self._in_list = False

    def unfinished(self) -> list[str]:
        """The end of the reply, which is not in the scrollback yet."""
        return self._stream[1].unfinished() if self._stream else []

    def paragraph(self, lines: Sequence[str]) -> None:
        if lines:
            self.lines(["", *lines])

    def note(self, text: str, style: str = "dim") -> None:
        self.paragraph(self._renderer.text(text, style))

    def show(self, changes: Iterable[ItemChange]) -> None:
        for change in self._additions.of(changes):
            item = change.new
            if isinstance(item, TextItem):
                self._add_text(change.index, item)
                continue
            if not isinstance(item, UserItem) or item.moment:  # an answer must not cut a reply
                self.finish_text()
            self._draw(item)

    def finish_text(self) -> None:
        if self._stream:
            self.lines(self._stream[1].finish())
        self._stream = None

    def _add_text(self, index: int, piece: TextItem) -> None:
        if not self._stream or self._stream[0] != index:
            self.finish_text()
            self._stream = index, self._renderer.stream(piece.kind)
        self.lines(self._stream[1].add(piece.text))

    def _draw(self, item: Item) -> None:
        text = self._renderer.text
        match item:
            case UserItem():
                images = text(f"With {counted(len(item.images), 'image')}.", "dim", prefix="  ")
                said = text(item.text, "bold", prefix="> ")
                self.paragraph(said + images if item.images else said)
            case ToolItem() if item.status != "running":
                self._draw_call(item)
            case JobItem():
                self._list_item(item.ok, f"{item.text}:", item.command)
            case AttemptsItem():
                for result in filter(None, (row.result for row in item.rows)):
                    self._list_item(result.reason == "done", "Attempt", attempt_line(result))
            case QuestionItem():
                self.paragraph(text(item.text, "bold magenta", prefix="? "))
            case NoticeItem():
                self.note(item.text, _LEVEL_STYLES[item.level])
            case SummaryItem():
                summary = text(item.text, "dim", prefix="  ")
                self.paragraph([*text(f"{item.title}:", "dim"), *summary])
            case DecisionItem():
                self.note(item.text, "green" if item.ok else "yellow")
            case EndingItem():
                self._draw_ending(item)
            case _:
                pass

    def _draw_call(self, call: ToolItem) -> None:
        name = f"attempt {call.attempt}: {call.tool}" if call.attempt else call.tool
        indent, ok = "  " if call.nested else "", call.status == "ok"
        self._list_item(ok, name, call.title, indent)
        if call.output and not ok:
            failure = failure_line(call.output, 400)
            self._write(self._renderer.text(failure, "dim", prefix=f"{indent}  "))

    def _draw_ending(self, ending: EndingItem) -> None:
        if ending.text:
            self.note(ending.text, _LEVEL_STYLES[ending.level])
        if ending.disk_diff:
            heading = self._renderer.text(ON_DISK, "bold")
            self.paragraph([*heading, *self._renderer.patch(ending.disk_diff)])
        self.note(ending.facts)

    def _list_item(self, ok: bool, name: str, detail: str, indent: str = "") -> None:
        mark = ("✓ ", "green") if ok else ("✗ ", "red")
        row = self._renderer.row((indent, ""), mark, (f"{name} ", ""), (brief(detail, 400), "dim"))
        self._write([row] if self._in_list else ["", row])
        self._in_list = True

    def lines(self, lines: Sequence[str]) -> None:
        if lines:
            self._write(lines)
            self._in_list = False
