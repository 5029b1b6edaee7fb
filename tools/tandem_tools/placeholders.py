"""Detects placeholders for omitted text, which must not be written to a file."""

import re
from collections.abc import Iterator

from .contract import KEY_MARKER, ToolError

_READ_NOTICE = re.compile(
    r"\[(?:.+, read \d+: .*(?:lines?|empty).*"
    r"|lines? \d+(?:-\d+)? unchanged: see lines? .*"
    r"|deleted here: lines? \d+.*"
    r"|Lines that you already hold are left out\..*)\]"
)
_CUT_MARK = re.compile(r"\[… (?:line cut; it has [\d,]+ characters|[\d,]+ bytes left out …)\]")

_DOTS = r"(?:\.\.\.|…)"
_OPENER = r"(?:#+|//+|\{?/\*+|<!--|--|;+|%+|\(\*|\*)"
_CONTENT = (
    r"(?:code|file|functions?|methods?|class(?:es)?|contents?|implementation|imports|lines|tests"
    r"|module|script|component|config(?:uration)?|logic|styles|document|text|sections?)"
)
_UNCHANGED = (
    r"(?:(?:is |are |remains? |stays? |left |kept )?(?:unchanged|unmodified|omitted|as before"
    r"|as is|the same|same as before)|(?:goes |go )?here)(?: for brevity)?"
)
_REST = rf"(?:rest|remainder) of (?:the |your |this )?(?:\w+ ){{0,2}}{_CONTENT}"
_OTHERS = rf"(?:existing|previous|remaining|other|original|unchanged) (?:\w+ )?{_CONTENT}"
# Beside an ellipsis a hint is enough. Without one, the phrase must be all that the line says.
# These two are slow to compile, so that waits for their first use.
_HINT = rf"\b(?:{_REST}|{_OTHERS}|unchanged|omitted|(?:same )?as before|the same|and the rest)\b"
_PHRASE = (
    rf"(?:the |all |keep (?:the )?)?(?:{_REST}(?: {_UNCHANGED})?|(?:existing|unchanged) code"
    rf"|(?:{_OTHERS}|rest|everything else)(?: below| above)? {_UNCHANGED}"
    rf"|(?:\w+ )?omitted for brevity)"
)
_SPREAD = r"[\w.]+[,)\]]*$"  # as in JavaScript's `...unchanged,`
_ELLIPTIC = re.compile(
    rf"{_OPENER}?[\s\[(<]*{_DOTS}(?!{_SPREAD}).*|(?:{_OPENER}|[\[(<]).*{_DOTS}\W*"
)
_ASIDE = re.compile(rf"{_OPENER}|[\[(<]")
_LONGEST_ELISION = 160


def refuse_key_marker(old: str, new: str) -> None:
    if new.count(KEY_MARKER) > old.count(KEY_MARKER):
        raise ToolError(
            f"Nothing was changed: `{KEY_MARKER}` only stands for a key that you are not shown. "
            "Use Edit on the text around it, or have the code take the key from a variable."
        )


def refuse_notices(old: str, new: str) -> None:
    """Raise `ToolError` if `new` adds one of the notices in Read's output."""
    refuse_key_marker(old, new)
    for line in _new_lines(old, new):
        if (line[0] == "[" and _READ_NOTICE.fullmatch(line)) or (
            (mark := _CUT_MARK.search(line)) and mark[0] not in old
        ):
            raise ToolError(
                f"Nothing was changed: `{line[-200:]}` is a notice from Read, not the file's text. "
                "Read with fresh=true sends every line."
            )


def refuse_elisions(old: str, new: str) -> None:
    """Raise `ToolError` if `new` adds a line such as `# ... rest unchanged ...`."""
    for line in _new_lines(old, new):
        if len(line) <= _LONGEST_ELISION and _is_elision(line.lower()):
            raise ToolError(
                f"Nothing was changed: `{line}` would replace the text that it stands for. "
                "Write the file in full, or use Edit."
            )


def _is_elision(line: str) -> bool:
    if _ELLIPTIC.fullmatch(line) and re.search(_HINT, line):
        return True
    return bool(_ASIDE.match(line) and re.fullmatch(_PHRASE, " ".join(re.findall(r"\w+", line))))


def _new_lines(old: str, new: str) -> Iterator[str]:
    held = {"", *map(str.strip, old.split("\n"))}
    return (line for line in map(str.strip, new.split("\n")) if line not in held)
