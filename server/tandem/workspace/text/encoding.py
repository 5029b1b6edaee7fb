"""Choosing an encoding that gives a file's bytes back exactly.

In order: the BOM, a declaration in a language that has them, UTF-8, and Windows-1252.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from tandem.frozen import Frozen

_MARKS = {  # UTF-32 first: its mark starts like that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_PYTHON = re.compile(rb"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([\w.-]+)")
_RUBY = re.compile(rb"(?:#!.*\n)?[ \t]*#.*?coding[ \t]*[:=][ \t]*([\w.-]+)", re.IGNORECASE)
_XML = re.compile(rb"<\?xml\s[^>]*?\bencoding\s*=\s*[\"']([\w.-]+)")
_DECLARATIONS = {
    **dict.fromkeys([".py", ".pyi", ".pyw", ".pyx", "python"], _PYTHON),
    **dict.fromkeys([".rb", ".rake", ".gemspec", ".ru", "Gemfile", "Rakefile", "ruby"], _RUBY),
    **dict.fromkeys([".md", ".markdown", ".rst", ".txt"], None),
}
"""By suffix, name or interpreter. XML has too many suffixes to list, so it is the default."""
_INTERPRETER = re.compile(rb"#!.*\b(python|ruby)")
_ASCII = bytes(range(128))


class Codec(Frozen):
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


def decode(data: bytes, path: PurePath | None = None) -> tuple[str, Codec]:
    for codec in _candidates(data, path):
        with suppress(UnicodeError):
            text = codec.decode(data)
            if codec.name == "utf-8" or codec.encode(text) == data:
                return text, codec
    legacy = Codec("cp1252")  # holds any bytes
    return legacy.decode(data), legacy


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _candidates(data: bytes, path: PurePath | None) -> Iterator[Codec]:
    yield from (Codec(name, bom) for bom, name in _MARKS.items() if data.startswith(bom))
    # A file that was converted to UTF-8 often keeps its old declaration.
    if (declared := _declared(data[:1024], path)) and (data.isascii() or not is_utf8(data)):
        yield declared
    if is_utf8(data) or _is_mostly_utf8(data):
        yield Codec()


def _is_mostly_utf8(data: bytes) -> bool:
    """A few damaged bytes must not make an edit write Windows-1252 into a UTF-8 file."""
    invalid = len(data) - len(data.decode(errors="ignore").encode())
    return 2 * invalid <= len(data.translate(None, _ASCII))


def _declared(head: bytes, path: PurePath | None) -> Codec | None:
    """The encoding that the file declares in its own language, if it extends ASCII."""
    kind = (path.suffix.lower() or path.name) if path else ""
    if kind not in _DECLARATIONS and (script := _INTERPRETER.match(head)):
        kind = script[1].decode()
    pattern = _DECLARATIONS.get(kind, _XML)
    if pattern and (declaration := pattern.match(head)):
        with suppress(LookupError, UnicodeError):
            name = codecs.lookup(declaration[1].decode()).name
            stateful = "escape" in name or name.startswith("iso2022") or name == "idna"
            if not stateful and _ASCII.decode().encode(name) == _ASCII:
                return Codec(name)
    return None
