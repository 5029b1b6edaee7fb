"""Any file as text, such that every byte that an edit does not touch comes back."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import PurePath
from typing import Protocol

from tandem.frozen import Frozen

from ..merge.diff import common_ends, differences
from .encoding import Codec, decode
from .lines import LINE_END, Lines, join, usual_end, whole_lines, with_lf

_STRAY = re.compile("[\ud800-\udfff]")
_STAND_IN = "\ufffd"
_SNIFFED = 8000


class Replacement(Protocol):
    """Puts `text` in place of `plain[start:end]`."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def text(self) -> str: ...


class FileText(Frozen):
    raw: str = field(repr=False)
    """Without a BOM, but with the file's own line ends, and stray bytes as lone surrogates."""
    codec: Codec = field(default_factory=Codec)

    @staticmethod
    def decode(
        data: bytes, path: PurePath | None = None, versions: Sequence[bytes] = ()
    ) -> "FileText":
        """`path` tells the file's language, and so whether it can declare its encoding.

        Texts that are to be compared must name the same `versions`, to get the same guess.
        """
        return FileText(*decode(data, path, versions))

    def encode(self) -> bytes:
        """Raises `UnicodeEncodeError` if an edit brought in what the encoding cannot hold."""
        return self.codec.encode(self.raw)

    @cached_property
    def plain(self) -> str:
        """Valid Unicode, with LF for every line end and U+FFFD for every stray byte."""
        return _plain(self.raw)

    @property
    def binary(self) -> bool:
        return "\0" in self.raw[:_SNIFFED]

    def rewritten(self, plain: str) -> "FileText":
        """This file with other text. Lines that stay keep their bytes and their ends."""
        return FileText(_carry_over(self.raw, with_lf(plain), usual_end(self.raw)), self.codec)

    def spliced(self, replacements: Sequence[Replacement]) -> "FileText":
        """Raises `ValueError` if the replacements overlap or lie outside the text."""
        ordered = sorted(replacements, key=lambda each: (each.start, each.end))
        offsets = [offset for each in ordered for offset in (each.start, each.end)]
        bounds = [0, *offsets, len(self.plain)]
        if bounds != sorted(bounds):
            raise ValueError("the edits overlap or lie outside the text")
        raw_offsets = self._raw_offsets(offsets)
        usual = usual_end(self.raw)
        pieces: list[str] = []
        done = 0
        for replacement in ordered:
            start, end = next(raw_offsets), next(raw_offsets)
            text = with_lf(replacement.text)
            near = self._end_near(start, usual) if "\n" in text else usual
            pieces += self.raw[done:start], _carry_over(self.raw[start:end], text, near)
            done = end
        return FileText(join([*pieces, self.raw[done:]]), self.codec)

    def _raw_offsets(self, ascending: list[int]) -> Iterator[int]:
        """Each CRLF before an offset into `plain` moves it on by one."""
        passed = 0
        crlf = self.raw.find("\r\n")
        for offset in ascending:
            while 0 <= crlf < offset + passed:
                passed += 1
                crlf = self.raw.find("\r\n", crlf + 2)
            yield offset + passed

    def _end_near(self, offset: int, usual: str) -> str:
        end = LINE_END.search(self.raw, offset, offset + _SNIFFED)
        return end[0] if end else usual


def _plain(raw: str) -> str:
    return with_lf(raw if raw.isascii() else _STRAY.sub(_STAND_IN, raw))


def _carry_over(raw: str, plain: str, line_end: str) -> str:
    """Spell `plain` as `raw` does wherever they agree. New lines end as their neighbours do."""
    before = _plain(raw)
    if before == plain:
        return raw
    if before == raw and ("\n" in raw or line_end == "\n"):
        return plain
    old, new = whole_lines(raw), whole_lines(plain)
    ends = Lines.of(raw).ends or [""]
    pieces: list[str] = []
    done = 0
    for start, end, new_start, new_end in differences(whole_lines(before), new):
        pieces += old[done:start]
        added = _with_strays("".join(old[start:end]), "".join(new[new_start:new_end]))
        for index, line in enumerate(whole_lines(added), start):
            neighbour = max(min(index, end - 1), 0)
            pieces.append(line.replace("\n", ends[neighbour] or ends[neighbour - 1] or line_end))
        done = end
    return join(pieces + old[done:])


def _with_strays(raw: str, plain: str) -> str:
    """Put the stray bytes of `raw` back where `plain` still has their stand-ins."""
    if _STAND_IN not in plain:
        return plain
    strays: list[str] = re.findall(f"{_STRAY.pattern}|{_STAND_IN}", raw)
    first, *rest = plain.split(_STAND_IN)
    if len(strays) == len(rest):
        return first + "".join(map(str.__add__, strays, rest))
    head, tail = common_ends(_plain(raw), plain)
    old = with_lf(raw)
    return old[:head] + plain[head : len(plain) - tail] + old[len(old) - tail :]
