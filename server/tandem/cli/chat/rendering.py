"""Draws Markdown, diffs and the chat's status as styled lines. Escape codes are never obeyed."""

import shutil
import time
from collections.abc import Iterable, Sequence
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from tandem.app.chat_state import Todo
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession

from ..terminal.output import diff_style, printable
from ..terminal.transcript import TODO_MARKS

# The terminal's own colours, and no background, so that it reads on light and dark alike.
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})
_REDRAWN_CHARACTERS = 20_000
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TODO_STYLES = {"pending": "", "in_progress": "cyan", "completed": "dim"}
_TODO_LINES = 6


def markdown_parser() -> MarkdownIt:
    """Without HTML, which rich would leave out: `<div>` in an answer is text."""
    return MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }


class Renderer:
    def __init__(self) -> None:
        self._console = Console(theme=_THEME, highlight=False, markup=False, emoji=False)
        self._parser = markdown_parser()

    @property
    def width(self) -> int:
        return shutil.get_terminal_size().columns

    def markdown(self, text: str) -> list[str]:
        document = _Markdown("", hyperlinks=False)  # so that a link shows where it leads
        document.parsed = self._parser.parse(printable(text))
        lines = self._wrapped(document)
        while lines and not lines[0].strip():
            del lines[0]
        return lines

    def text(self, text: str, style: str = "", *, prefix: str = "") -> list[str]:
        """Wrapped, with later lines under the first. Only the first gets `prefix`."""
        lines = self._wrapped(Text(printable(text), style), self.width - len(prefix))
        first = self._line([Segment(prefix, self._console.get_style(style or "none"))])
        return [(" " * len(prefix) if n else first) + line for n, line in enumerate(lines)]

    def row(self, *parts: tuple[str, str]) -> str:
        """One line of texts, each with its style, cut to the terminal's width."""
        text = Text.assemble(*((printable(text), style) for text, style in parts))
        text.truncate(self.width - 1, overflow="ellipsis")
        return self._line(text.render(self._console))

    def stream(self, kind: str) -> "MarkdownStream | ReasoningStream":
        return MarkdownStream(self) if kind == "reply" else ReasoningStream(self)

    def patch(self, text: str) -> list[str]:
        return self.diff("\n".join(_without_headers(text.split("\n"))))

    def diff(self, patch: str) -> list[str]:
        """Not wrapped, so that the terminal keeps each line whole."""
        get_style = self._console.get_style
        return [
            self._line([Segment(line, get_style(diff_style(line) or "none"))])
            for line in printable(patch).splitlines()
        ]

    def _wrapped(self, renderable: RenderableType, width: int | None = None) -> list[str]:
        options = self._console.options.update(width=max(width or self.width, 10))
        lines = self._console.render_lines(renderable, options, pad=False)
        return [self._line(_without_padding(line)) for line in lines]

    def _line(self, segments: Iterable[Segment]) -> str:
        # Markdown can spell a control character as an entity, so the text is checked again here.
        safe = [Segment(printable(each.text), each.style) for each in segments]
        with self._console.capture() as captured:
            self._console.print(Segments(safe), end="", crop=False)
        return captured.get()


class MarkdownStream:
    """A block is final once the next one has begun."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self._parser = renderer, markdown_parser()
        self._open = ""
        self._drawn: tuple[tuple[str, int], list[str]] = ("", 0), []

    def add(self, text: str) -> list[str]:
        """Returns the lines that have become final, if any."""
        self._open += text
        if "\n" not in text:
            return []
        lines = self._open.replace("\r\n", "\n").split("\n")
        tokens = self._parser.parse("\n".join(lines[:-1]).replace("\r", " "))
        starts = [each.map[0] for each in tokens if each.level == 0 and each.map]
        if len(starts) < 2:
            return []
        self._open = "\n".join(lines[starts[-1] :])
        return _paragraph(self._renderer.markdown("\n".join(lines[: starts[-1]])))

    def finish(self) -> list[str]:
        text, self._open = self._open, ""
        return _paragraph(self._renderer.markdown(text)) if text.strip() else []

    def unfinished(self) -> list[str]:
        """Asked for at each redraw."""
        key = self._open, self._renderer.width
        if self._drawn[0] != key:
            is_long = len(self._open) > _REDRAWN_CHARACTERS
            draw = self._renderer.text if is_long else self._renderer.markdown
            self._drawn = key, draw(self._open[-_REDRAWN_CHARACTERS:])
        return self._drawn[1]


class ReasoningStream:
    """Dimmed plain text. A paragraph is final once it has ended."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._open = ""

    def add(self, text: str) -> list[str]:
        final, _, self._open = (self._open + text).rpartition("\n\n")
        return _paragraph(self._draw(final))

    def finish(self) -> list[str]:
        text, self._open = self._open, ""
        return _paragraph(self._draw(text))

    def unfinished(self) -> list[str]:
        return self._draw(self._open[-_REDRAWN_CHARACTERS:])

    def _draw(self, text: str) -> list[str]:
        return self._renderer.text(text.strip(), "dim italic") if text.strip() else []


def _paragraph(lines: list[str]) -> list[str]:
    return ["", *lines] if lines else []


def _without_headers(lines: list[str]) -> list[str]:
    """`diff --git` names the file already. No line of a hunk is dropped, whatever it holds."""
    kept: list[str] = []
    in_header = False
    for line in lines:
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        if not (in_header and line.startswith(("index ", "--- ", "+++ "))):
            kept.append(line)
    return kept


def _without_padding(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip():
        line = line[:-1]
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []


class Status:
    """What stays in sight around the draft: the activity, to-dos, jobs, settings and spending."""

    def __init__(self, renderer: Renderer, session: ChatSession) -> None:
        self.settings: list[str] = []
        """Of the next run, as they are shown."""
        self._renderer, self._session = renderer, session
        self._since = 0, 0.0
        """A run's number, and when it was first shown."""

    def above_draft(self) -> list[str]:
        state, row = self._session.log.state, self._renderer.row
        lines = self._todo_lines(state.todos)
        lines += [row((f"job {each.job}: {brief(each.command)}", "dim")) for each in state.jobs]
        lines += [row((f"job {each.job}: {each.url}", "dim")) for each in state.previews]
        lines += [row((f"queued: {brief(each.text, 200)}", "bold")) for each in state.queued]
        if state.state == "idle":
            return lines
        if self._since[0] != state.runs:
            self._since = state.runs, time.monotonic()
        seconds = time.monotonic() - self._since[1]
        frame = _SPINNER[int(seconds * 5) % len(_SPINNER)]
        doing = brief(state.activity, max(self._renderer.width - 28, 20))
        lines.append(
            row((f"{frame} ", "cyan"), (doing, ""), (f"  {seconds:.0f} s · Esc stops", "dim"))
        )
        for attempt in state.latest_attempts():
            if not attempt.result:
                lines.append(row((f"  attempt {attempt.attempt}: {attempt.activity}", "dim")))
        return lines

    def below_draft(self) -> list[str]:
        state, window = self._session.log.state, self._session.context_window
        facts = [*self.settings]
        if state.context_tokens and window:
            facts.append(f"context {state.context_tokens / window:.0%}")
        elif state.context_tokens:
            facts.append(f"context {state.context_tokens:,} tokens")
        if state.usage.cost is not None:
            facts.append(f"${state.usage.cost:.2f}")
        if state.staged and state.state == "idle":  # it is counted when a run ends
            facts.append(f"{len(state.staged)} staged")
        if state.unfinished and state.state == "idle":
            facts.append("/resume goes on")
        return self._renderer.text(" · ".join([*facts, "/help"]), "dim")

    def _todo_lines(self, todos: Sequence[Todo]) -> list[str]:
        left = [n for n, todo in enumerate(todos) if todo.status != "completed"]
        if not left:
            return []
        first = max(min(left[0] - 1, len(todos) - _TODO_LINES), 0)
        lines: list[str] = []
        for todo in todos[first : first + _TODO_LINES]:
            text = f"{TODO_MARKS[todo.status]} {brief(todo.content, 200)}"
            lines.append(self._renderer.row((text, _TODO_STYLES[todo.status])))
        if more := len(todos[first + _TODO_LINES :]):
            lines.append(self._renderer.row((f"  and {more} more", "dim")))
        return lines
