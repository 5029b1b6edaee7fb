"""Globs as in `.gitignore`, each matching one whole path and not what lies beneath it."""

import re

_PIECE = re.compile(r"\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:\w+:\]|\\.|.", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}
_MOST_CHOICES = 256


def translate(glob: str) -> str:
    """A regular expression for a whole relative path. With no `/`, a glob matches at any depth."""
    *folders, name = (glob.removeprefix("/") if "/" in glob else f"**/{glob}").split("/")
    runs = [""]
    for folder in folders:
        if folder != "**":
            runs[-1] += _name(folder) + "/"
        elif runs[-1] or len(runs) == 1:
            runs.append("")
    runs[-1] += ".+" if name == "**" else _name(name)
    return _joined(runs, "(?:[^/]+/)*")


def compile_glob(glob: str) -> re.Pattern[str]:
    """For `fullmatch`. It knows `{a,b}` too. Raises `ValueError` for a bad glob."""
    done: list[str] = []
    ahead = [glob.removeprefix("./")]
    while ahead:
        choice = ahead.pop()
        if braces := _BRACES.search(choice):
            before, after = choice[: braces.start()], choice[braces.end() :]
            ahead += (before + option + after for option in braces[1].split(","))
        else:
            anchor = "/" if glob.startswith("./") else ""
            done.append(translate(anchor + choice + "**" * choice.endswith("/")))
        if len(done) + len(ahead) > _MOST_CHOICES:
            raise ValueError(f"its braces make more than {_MOST_CHOICES} choices")
    try:
        return re.compile("|".join(done), re.DOTALL)
    except re.error as error:
        raise ValueError(error.msg) from None


def _name(glob: str) -> str:
    runs = [""]
    for piece in _PIECE.findall(glob):
        if piece[0] == "*":
            runs.append("")
        elif piece == "?":
            runs[-1] += "[^/]"
        elif piece[0] == "[" and len(piece) > 2:
            runs[-1] += _set(piece[1:-1])
        else:
            runs[-1] += re.escape(piece[-1] if piece[0] == "\\" else piece)
    return _joined(runs, "[^/]*")


def _joined(runs: list[str], wildcard: str) -> str:
    """An inner run takes its first fit for good, so that no glob can backtrack for long."""
    if len(runs) == 1:
        return runs[0]
    inner = "".join(f"(?>{wildcard}?{run})" for run in runs[1:-1])
    return runs[0] + inner + wildcard + runs[-1]


def _set(body: str) -> str:
    negated = body[0] in "!^" and len(body) > 1
    members = (
        member if member == "-" else _CLASSES.get(member) or re.escape(member[-1])
        for member in _MEMBER.findall(body[negated:])
    )
    return f"(?!/)[{'^' * negated}{''.join(members)}]"
