"""Choosing an encoding that gives a file's bytes back exactly.

In order: the BOM, a declaration in a language that has them, UTF-8, and a guess.
"""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import field
from itertools import islice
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
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_WESTERN = "cp1252"
"""It holds any bytes."""
_GUESSES = [_WESTERN, "gbk", "cp932", "cp1251"]
"""With more of them, short texts are guessed wrong more often than right."""
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{3}")
"""Western text has none. Its lone signs, as in `£100`, would be taken for Japanese."""
_SAMPLED = 200
"""How many words or lines a guess is made from."""


class Codec(Frozen):
    name: str = "utf-8"
    bom: bytes = b""
    guessed: bool = field(default=False, compare=False)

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


def decode(
    data: bytes, path: PurePath | None = None, versions: Sequence[bytes] = ()
) -> tuple[str, Codec]:
    """`versions` are those of the same file, oldest first. One guess is made for them all."""
    known = _known(data, path)
    if known and (known[1] != Codec() or data.isascii()):
        return known
    unknown = [each for each in versions if each != data and not _known(each, path)]
    # An edit can leave only lines that happen to be valid UTF-8.
    if known and not any(_share_text(data, each) for each in unknown):
        return known
    alike = [each for each in (*versions, data) if each in unknown or (each == data and not known)]
    codec = Codec(_guess(alike[0]), guessed=True)
    if not all(_exactly(each, codec) for each in alike):
        codec = Codec(_WESTERN, guessed=True)
    return codec.decode(data), codec


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _known(data: bytes, path: PurePath | None) -> tuple[str, Codec] | None:
    return next(filter(None, (_exactly(data, codec) for codec in _candidates(data, path))), None)


def _exactly(data: bytes, codec: Codec) -> tuple[str, Codec] | None:
    with suppress(UnicodeError):
        text = codec.decode(data)
        if codec.name == "utf-8" or codec.encode(text) == data:
            return text, codec
    return None


def _candidates(data: bytes, path: PurePath | None) -> Iterator[Codec]:
    yield from (Codec(name, bom) for bom, name in _MARKS.items() if data.startswith(bom))
    # A file that was converted to UTF-8 often keeps its old declaration.
    if (declared := _declared(data[:1024], path)) and (data.isascii() or not is_utf8(data)):
        yield declared
    if is_utf8(data):
        yield Codec()


def _guess(data: bytes) -> str:
    # The library rules out UTF-8 at the first damaged byte, and edits would then add mojibake.
    words = [found[0] for found in islice(_BEYOND_ASCII.finditer(data), _SAMPLED)]
    if 2 * sum(map(len, filter(is_utf8, words))) >= sum(map(len, words)):
        return "utf-8"
    if b"\0" in data or not _FOREIGN_WORD.search(data):
        return _WESTERN
    from charset_normalizer import from_bytes

    sample = b"\n".join(islice(filter(_FOREIGN_WORD.search, data.splitlines()), _SAMPLED))
    best = from_bytes(sample, cp_isolation=_GUESSES, preemptive_behaviour=False).best()
    return best.encoding if best else _WESTERN


def _share_text(data: bytes, other: bytes) -> bool:
    lines = {line for line in data.splitlines() if not line.isascii()}
    return not lines.isdisjoint(other.splitlines())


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
