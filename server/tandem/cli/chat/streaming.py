"""Splits text that is still arriving into what is final and what may yet change."""

from .rendering import Renderer, markdown_parser

_REDRAWN_CHARACTERS = 20_000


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
        return self._renderer.markdown("\n".join(lines[: starts[-1]]))

    def finish(self) -> list[str]:
        text, self._open = self._open, ""
        return self._renderer.markdown(text) if text.strip() else []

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
        return self._draw(final)

    def finish(self) -> list[str]:
        text, self._open = self._open, ""
        return self._draw(text)

    def unfinished(self) -> list[str]:
        return self._draw(self._open[-_REDRAWN_CHARACTERS:])

    def _draw(self, text: str) -> list[str]:
        return self._renderer.text(text.strip(), "dim italic") if text.strip() else []
