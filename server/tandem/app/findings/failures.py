"""The places that the output of a failed command names, as findings."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from tandem.frozen import Frozen
from tandem.journal.findings import Severity
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..run.context import RunContext
from .tracking import ChatFindings

MOST_FINDINGS = 20
_MOST_PLACES, _LONGEST_LINE, _NEARBY = 500, 500, 60

_FILE = r"(?P<file>(?:file://|[A-Za-z]:)?[^\s:()'\"]+\.\w+)"
_SPACED_FILE = r"(?P<file>(?:file://|[A-Za-z]:)?[^\s:()][^:()]*\.\w+)"
_LINE = r"(?P<line>\d{1,9})"
_PYTHON_FRAME = re.compile(rf'[\sE|]*File "(?P<file>.+)", line {_LINE}')
_PYTEST_FRAME = re.compile(rf"(?P<file>\S[^:]*\.py):{_LINE}:(?: (?P<inside>in \S+)| [\w.]*)?$")
_NODE_FRAME = re.compile(
    rf"\s*(?:at|\u276f) (?:async )?(?:.* \(|\S+ (?=\S+$))?{_SPACED_FILE}:{_LINE}:\d"
)
_TAP_FRAME = re.compile(rf" +(?:\S.* \()?{_SPACED_FILE}:{_LINE}:\d+\)?$")
_TAP_ERROR = re.compile(
    r"(?ms).*^ +error: (?:\|-\s+)?'?([^\n]*?)'?$.*^ +stack: \|-$(?!.*^ +\.\.\.$)"
)
_GO_FRAME = re.compile(rf"\t(?P<file>\S.*\.go):{_LINE}(?: \+0x\w+)?$")
_RUST_ARROW = re.compile(rf"\s*--> {_SPACED_FILE}:{_LINE}:\d")
_RUST_PANIC = re.compile(rf"thread .* panicked at {_SPACED_FILE}:{_LINE}:\d+:$")
_COMPILERS = [
    re.compile(rf"\s*{_SPACED_FILE}\({_LINE},\d+\): (?P<text>.+)"),
    re.compile(rf"\s*(?:\S+: )?{_SPACED_FILE}:{_LINE}(?::\d+)?(?::| -) +(?P<text>\S.*)"),
    re.compile(rf"\s*{_FILE}:{_LINE}(?::\d+)?:? *(?P<text>)$"),
]
_EXCEPTION = re.compile(r"(?:E +|\s*\| )?([A-Za-z_][\w.]*(?::.*)?)$")
_PYTEST_DETAIL = re.compile(r"E +(\S.*)")
_NODE_ERROR = re.compile(r"\s*(?:\u25cf |error: )?((?:\w*Error\b|expect\().*)")
_GO_PANIC = re.compile(r"((?:panic|fatal error): .*)")
_RUST_HEADING = re.compile(r"((?:error|warning|note|help)\b.*)")
_GO_PACKAGE = re.compile(r"FAIL\s+(\S+)")
_ANY = re.compile(r"\s*(\S.*)")
_LABEL = re.compile(r"(?:fatal )?(error|warning|note|help): +|(?=\w*(warning)\b)", re.IGNORECASE)


class Place(Frozen):
    file: str
    line: int
    message: str
    package: str = ""
    """Go names a test's file without its folder, and the package further down."""


def places_in(output: str) -> Iterator[Place]:
    lines = [line[:_LONGEST_LINE].rstrip() for line in output.split("\n")]
    for at, line in enumerate(lines):
        if found := _place_on(line, lines, at):
            match, message = found
            name = match["file"]
            name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
            package = _first(_GO_PACKAGE, lines[at:]) if name.endswith("_test.go") else ""
            yield Place(name, int(match["line"]), message, package)


def _place_on(line: str, lines: Sequence[str], at: int) -> tuple[re.Match[str], str] | None:
    """Each tool has what went wrong in its own place: on the line, above it or below it."""
    if ":" not in line and "line" not in line:
        return None
    above, below = lines[max(at - _NEARBY, 0) : at][::-1], lines[at + 1 : at + _NEARBY]
    if match := _PYTHON_FRAME.match(line):
        return match, _first(_EXCEPTION, below)
    if match := _PYTEST_FRAME.match(line):
        is_last = not (match["inside"] or line.endswith(":"))
        details = [each for each in above[: _block_length(above)] if each.startswith("E ")][::-1]
        return match, _first(_PYTEST_DETAIL, details if is_last else below)
    if match := _RUST_PANIC.match(line):
        return match, _first(_ANY, below)
    if (match := _TAP_FRAME.match(line)) and (error := _TAP_ERROR.match("\n".join(above[::-1]))):
        return match, error[1]
    for frame, cause in (
        (_NODE_FRAME, _NODE_ERROR),
        (_GO_FRAME, _GO_PANIC),
        (_RUST_ARROW, _RUST_HEADING),
    ):
        if match := frame.match(line):
            return match, _first(cause, above)
    match = next(filter(None, (each.match(line) for each in _COMPILERS)), None)
    return match and (match, match["text"] or _first(_NODE_ERROR, below[:6]))


def _block_length(above: Sequence[str]) -> int:
    """pytest marks the statement that failed with `>`, and explains it below that."""
    return next((at for at, line in enumerate(above) if line.startswith(">")), len(above))


def _first(pattern: re.Pattern[str], lines: Sequence[str]) -> str:
    return next((match[1] for line in lines if (match := pattern.match(line))), "")


async def record_failure(context: RunContext, command: str, output: str) -> None:
    """Errors come first, since a failed build can have more warnings than there is room for."""
    findings, view = ChatFindings(context.chat, context.emit), context.view
    places = await asyncio.to_thread(lambda: [*islice(places_in(output), _MOST_PLACES)])
    rated = [(*_rated(each.message or f"`{command}` failed here."), each) for each in places]
    files: dict[tuple[str, str], Path | None] = {}
    taken: set[tuple[Path, int]] = set()
    for severity, message, place in sorted(rated, key=lambda each: each[0] != "error"):
        with suppress(ToolError):  # no such file or line
            if (key := (place.file, place.package)) not in files:
                files[key] = None
                files[key] = await _file_of(place, view)
            if (path := files[key]) and (path, place.line) not in taken:
                await findings.add(view, "verify", path, place.line, severity, message)
                taken.add((path, place.line))
        if len(taken) == MOST_FINDINGS:
            return


def _rated(message: str) -> tuple[Severity, str]:
    if not (label := _LABEL.match(message)):
        return "error", message
    word = (label[1] or label[2]).lower()
    severity = "error" if word == "error" else "warning" if word == "warning" else "info"
    return severity, message[label.end() :]


async def _file_of(place: Place, view: ProjectView) -> Path | None:
    """One of the project's own files. A command may have named it from any folder."""
    if "\0" in place.file:
        return None
    path = view.locate(place.file)
    if Path(place.file).is_absolute() or (not place.package and await view.kind(path) == "file"):
        return path if view.folders.holds(path) and not view.is_ignored(path) else None
    parts = tuple(part for part in PurePosixPath(place.file).parts if part != "..")
    named = await view.glob("**/" + re.sub(r"[^\w.-]", "?", parts[-1]))
    alike = [each for each in named if each.parts[-len(parts) :] == parts]

    def shared_folders(file: Path) -> int:
        """How much of the package's path its folder ends with. The root is the module itself."""
        folder = PurePosixPath(view.name_of(file)).parent.parts
        pairs = zip(folder[::-1], place.package.split("/")[::-1], strict=False)
        shared = next((at for at, (a, b) in enumerate(pairs) if a != b), len(folder))
        return shared or -bool(folder)

    best = max(map(shared_folders, alike), default=0)
    if place.package:
        alike = [each for each in alike if shared_folders(each) == best]
    return alike[0] if len(alike) == 1 else None
