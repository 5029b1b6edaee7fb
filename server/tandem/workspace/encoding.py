"""Finding an encoding that gives a file's bytes back exactly."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

_MARKS = {  # UTF-32 first: its mark starts like that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_DECLARATION = re.compile(rb"(?:.*\n)??[ \t]*(?:#|<\?xml).*?coding[:=][ \t\"']*([\w.-]+)")
_ASCII = bytes(range(128))
_BEYOND_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_STRAY = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")


@dataclass(frozen=True)
class Codec:
    name: str = "utf-8"
    bom: bytes = b""

    @property
    def wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    def decode(self, data: bytes) -> str:
        """What is not valid in the encoding becomes a lone surrogate, and so survives."""
        return data[len(self.bom) :].decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.name, self._errors)

    @property
    def _errors(self) -> str:
        return "surrogatepass" if self.wide else "surrogateescape"


def decode(data: bytes) -> tuple[str, Codec]:
    for codec in _candidates(data):
        with suppress(UnicodeError):
            text = codec.decode(data)
            if codec.name == "utf-8" or codec.encode(text) == data:
                return text, codec
    legacy = Codec("cp1252")  # holds any bytes
    return legacy.decode(data), legacy


def _candidates(data: bytes) -> Iterator[Codec]:
    yield from (Codec(name, bom) for bom, name in _MARKS.items() if data.startswith(bom))
    yield from _unmarked_utf16(data[:1024])
    if (declared := _declared(data[:1024])) and (data.isascii() or not is_utf8(data)):
        yield declared
    if is_utf8(data) or _is_utf8_with_strays(Codec().decode(data)):
        yield Codec()


def _is_utf8_with_strays(text: str) -> bool:
    """Text in a legacy encoding has valid sequences by chance, but far more invalid ones."""
    valid = len(_BEYOND_ASCII.findall(text))
    return valid > 0 and len(_STRAY.findall(text)) <= max(valid, 8)


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _unmarked_utf16(head: bytes) -> Iterator[Codec]:
    for name, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        mostly_latin = len(head) >= 8 and high_bytes.count(0) > 0.7 * len(high_bytes)
        if mostly_latin and not _CONTROL.search(head.decode(name, "replace")):
            yield Codec(name)


def _declared(head: bytes) -> Codec | None:
    """The encoding that a comment or an XML declaration names, if it extends ASCII."""
    if declaration := _DECLARATION.match(head):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(declaration[1].decode()).name
            stateful = "escape" in name or name.startswith("iso2022") or name == "idna"
            if not stateful and _ASCII.decode().encode(name) == _ASCII:
                return Codec(name)
    return None
