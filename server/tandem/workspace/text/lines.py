"""Lines end at LF, CRLF or CR, and at nothing else that `str.splitlines` knows."""

import re
from collections.abc import Sequence
from typing import Self

from tandem.frozen import Frozen

LINE_END = re.compile(r"\r\n|\r|\n")
_WHOLE_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Lines(Frozen):
    """A text's lines, and beside them their ends. Only the last end can be empty."""

    texts: list[str]
    ends: list[str]

    @classmethod
    def of(cls, text: str) -> Self:
        texts = with_lf(text).split("\n")
        ends = LINE_END.findall(text) if "\r" in text else ["\n"] * (len(texts) - 1)
        return cls(texts, [*ends, ""]) if texts[-1] else cls(texts[:-1], ends)

    @property
    def terminated(self) -> bool:
        return not self.ends or bool(self.ends[-1])


def whole_lines(text: str) -> list[str]:
    """The lines of `text`, each with its end."""
    return _WHOLE_LINE.findall(text)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def usual_end(text: str) -> str:
    crlf = text.count("\r\n")
    counts = {"\n": text.count("\n") - crlf, "\r\n": crlf, "\r": text.count("\r") - crlf}
    return max(counts, key=counts.__getitem__)


def join(pieces: Sequence[str]) -> str:
    """Join pieces of text, so that a CR and an LF that come to meet stay two line ends."""
    if not any(piece.endswith("\r") for piece in pieces):
        return "".join(pieces)
    joined: list[str] = []
    for piece in filter(None, pieces):
        if piece[0] == "\n" and joined and joined[-1][-1] == "\r":
            joined.append("\r")
        joined.append(piece)
    return "".join(joined)
