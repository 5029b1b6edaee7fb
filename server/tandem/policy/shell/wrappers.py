"""Programs and builtins that start other commands, and what each of them would start."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tandem.frozen import Frozen

from .part_types import ANYTHING, UNKNOWN, Command, Word, program_name


class Script(Frozen):
    """Text that a shell will run. If it is not known, neither is what the line does."""

    text: str
    later: bool = False
    """It runs at another time or in another folder."""


class Input(Frozen):
    """A shell will run its standard input."""


Started = Command | Script | Input


class _Prefix(Frozen):
    """A wrapper of the form `NAME OPTIONS OPERANDS COMMAND…`."""

    valued: str = ""
    """The options that take a value."""
    operands: int = 0
    assigns: bool = False


_PREFIXES = {
    "!": _Prefix(assigns=True),
    "builtin": _Prefix(),
    "busybox": _Prefix(),
    "caffeinate": _Prefix("-t -w"),
    "chroot": _Prefix("--userspec --groups", operands=1),
    "chrt": _Prefix("-T -P -D", operands=1),
    "command": _Prefix(),
    "coproc": _Prefix(assigns=True),
    "doas": _Prefix("-u -C -a"),
    "env": _Prefix("-u -C -S -a -P --unset --chdir --split-string --argv0", assigns=True),
    "exec": _Prefix("-a"),
    "flock": _Prefix("-w -E --timeout --wait --conflict-exit-code", operands=1),
    "ionice": _Prefix("-c -n --class --classdata"),
    "jobs": _Prefix(),
    "nice": _Prefix("-n --adjustment"),
    "nohup": _Prefix(),
    "setsid": _Prefix(),
    "stdbuf": _Prefix("-i -o -e --input --output --error"),
    "strace": _Prefix("-a -b -e -E -I -o -O -p -P -s -S -u -U -X --output"),
    "sudo": _Prefix(
        "-C -D -g -h -p -R -r -t -T -u -U --user --group --chdir --chroot --host --prompt --role"
        " --type --close-from --command-timeout --other-user",
        assigns=True,
    ),
    "taskset": _Prefix(operands=1),
    "time": _Prefix("-f -o --format --output", assigns=True),
    "timeout": _Prefix("-k -s --kill-after --signal", operands=1),
    "unbuffer": _Prefix(),
    "watch": _Prefix("-n -q --interval --equexit"),
    "xargs": _Prefix(
        "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
        " --process-slot-var"
    ),
}
_TRANSPARENT = {"command", "env", "exec", "nice", "nohup", "time", "timeout"}
_SHELLS = {"ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "rbash", "sh", "tcsh", "zsh"}
_SHELL_OPTIONS = "-o -O --rcfile --init-file"
GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env --attr-source"
_RUNNERS = re.compile(r"(npx|uvx|bunx) |(uv|poetry|pipenv|pdm) run |(bundle|npm|pnpm|yarn) exec ")
_RUNS_NO_ARGUMENT = re.compile(
    r"(echo|printf|[ef]?grep|rg|man|info|tldr|which|whereis|type|command|pytest) "
    r"|git (?!bisect|submodule)"
)
_MOST_GUESSES = 16
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_ASSIGNMENT = re.compile(r"[^=\0]+=")


def is_transparent(command: Command) -> bool:
    """Whether it adds nothing to the command that it starts, as in `timeout 9 make`."""
    name, *arguments = command.words
    if name.text not in _TRANSPARENT or command.assignments:
        return False
    options, rest = _split_options(arguments, _PREFIXES[name.text].valued)
    return not options and any(not _ASSIGNMENT.match(word.text) for word in rest)


def started_by(command: Command) -> Iterator[Started]:
    program, arguments = command.program, command.words[1:]
    if program in _PREFIXES:
        yield from _prefixed(command, _PREFIXES[program])
    elif program in _SHELLS:
        yield from _shell(command)
    elif program in ("source", "."):
        yield from _script_file(command, _split_options(arguments, "")[1])
    elif program == "eval":
        yield Script(_joined(_split_options(arguments, "")[1]))
    elif program == "trap":
        actions = _split_options(arguments, "")[1][:1]
        yield from (
            Script(action.text, later=True)
            for action in actions
            if arguments[1:] or not action.known
        )
    elif program == "find":
        yield from _find(command)
    elif _takes_code(command):
        yield Script(UNKNOWN)
    else:
        yield from _other_spellings(command)


def perhaps_started_by(command: Command, program: str) -> list[Command]:
    """The runs of `program` in its arguments, in case it is a wrapper that is not listed here."""
    words = command.words
    starts = [at for at in range(1, len(words)) if program_name(words[at].text) == program]
    if not starts or any(started_by(command)):
        return []
    if _RUNS_NO_ARGUMENT.match(f"{command.program} {words[1].text}"):
        return []
    return [Command(words[at:]) for at in starts[:_MOST_GUESSES]]


def _inner(outer: Command, words: Sequence[Word], *, incidental: bool = False) -> Command:
    return replace(
        outer,
        words=tuple(words),
        assignments=(),
        outer=outer,
        incidental=incidental or outer.incidental,
    )


def _joined(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def _split_options(words: Sequence[Word], valued: str) -> tuple[dict[str, str], list[Word]]:
    """Leading options with their values, as getopt reads them, and the words after them."""
    takes_value, rest = valued.split(), list(words)
    options: dict[str, str] = {}
    while rest and rest[0].text.startswith("-") and rest[0].known:
        option = rest.pop(0).text
        if option == "--":
            break
        if option.startswith("--"):
            name, equals, value = option.partition("=")
            name = next((full for full in takes_value if full.startswith(name)), name)
            value = value if equals else None
        else:
            letters = [f"-{letter}" for letter in option[1:]] or ["-"]
            at = next((i for i, one in enumerate(letters) if one in takes_value), len(letters) - 1)
            options |= dict.fromkeys(letters[:at], "")
            name, value = letters[at], option[at + 2 :] or None
        if value is None and name in takes_value and rest:
            if may_split(rest[0]):
                return options, [ANYTHING]
            value = rest.pop(0).text
        options[name] = value or ""
    return options, rest


def may_split(word: Word) -> bool:
    """Whether the shell may turn it into several words."""
    return not word.known and not re.fullmatch(r'(\w+=)?"[^"@]*"', word.source)


def _prefixed(command: Command, prefix: _Prefix) -> Iterator[Started]:
    program = command.program
    options, rest = _split_options(command.words[1:], prefix.valued)
    if program == "command" and options.keys() & {"-v", "-V"}:
        return
    skipped, rest = rest[: prefix.operands], rest[prefix.operands :]
    assignments: list[Word] = []
    while prefix.assigns and rest and _ASSIGNMENT.match(rest[0].text):
        assignments.append(rest.pop(0))
    if any(map(may_split, (*skipped, *assignments))) or not all(w.known for w in skipped):
        yield _inner(command, [ANYTHING])
    if program == "env" and (split := options.get("-S") or options.get("--split-string")):
        yield Script(f"env {split} {UNKNOWN}", later=True)
    elif program == "watch" or (program == "flock" and rest and rest[0].text.startswith("-")):
        yield Script(_joined(rest[program == "flock" :]))
    elif rest:
        inner = _inner(
            command, _fed_by_xargs(command, options, rest) if program == "xargs" else rest
        )
        moves = program in ("env", "sudo", "chroot") and (options or skipped)
        folders = None if moves else inner.folders
        yield replace(inner, assignments=tuple(assignments), folders=folders)
    elif program == "chroot" or (program in ("sudo", "doas") and options.keys() & {"-s", "-i"}):
        yield Input()


def _fed_by_xargs(command: Command, options: dict[str, str], words: list[Word]) -> list[Word]:
    marks = [options[name] or "{}" for name in ("-I", "-J", "--replace") if name in options]
    if "-i" in options:
        attached = (re.match(r"-\w*?i(.*)", word.text) for word in command.words)
        marks += [match[1] or "{}" for match in attached if match]
    if any(UNKNOWN in mark for mark in marks):
        return [ANYTHING]
    for mark in marks:
        words = _filled(words, mark)
    return [*words, ANYTHING]


def _filled(words: Sequence[Word], mark: str) -> list[Word]:
    return [
        Word(word.text.replace(mark, UNKNOWN), word.source, True) if mark in word.text else word
        for word in words
    ]


def _shell(command: Command) -> Iterator[Started]:
    rest, letters = list(command.words[1:]), ""
    while rest and rest[0].known and rest[0].text.startswith(("-", "+")):
        option = rest.pop(0).text
        if option in ("--version", "--help"):
            return
        if option in ("-", "--"):
            break
        cluster = "" if option.startswith("--") else option
        letters += cluster
        values = cluster.lower().count("o") or option in _SHELL_OPTIONS.split()
        if not all(word.known for word in rest[:values]):
            yield Script(UNKNOWN)
        del rest[:values]
    if "c" in letters:
        yield from (Script(word.text) for word in rest[:1])
    elif "s" in letters or not rest:
        yield Input()
    else:
        yield from _script_file(command, rest)


def _script_file(command: Command, words: Sequence[Word]) -> Iterator[Started]:
    if not words:
        return
    if re.search(r"(^|/)(stdin|fd/\d+)$|^[-+\0]*\0$", words[0].text):
        yield Input()
    else:
        yield _inner(command, words, incidental=True)


def _find(command: Command) -> Iterator[Started]:
    rest = list(command.words[1:])
    if any(word.computed and may_split(word) for word in rest):
        yield _inner(command, [ANYTHING])
    while rest:
        word = rest.pop(0)
        if word.text in _FIND_ACTIONS:
            end = next((i for i in range(len(rest)) if _ends_action(rest, i)), len(rest))
            if end:
                yield replace(_inner(command, _filled(rest[:end], "{}")), folders=None)
            if any(w.computed for w in rest[:end]) and any(w.text in _FIND_ACTIONS for w in rest):
                yield _inner(command, [ANYTHING])
            del rest[: end + 1]
        elif word.text in (";", "+") and not all(w.known for w in command.words):
            yield _inner(command, [ANYTHING])  # an unknown word may have begun an action


def _ends_action(words: Sequence[Word], at: int) -> bool:
    return words[at].text == ";" or (words[at].text == "+" and words[at - 1].text == "{}")


def _takes_code(command: Command) -> bool:
    """Whether it makes one name stand for another command, or runs text in a way of its own."""
    arguments = [word.text for word in command.words[1:]]
    match command.program:
        case "alias":
            return any("=" in text or UNKNOWN in text for text in arguments)
        case "hash" | "enable" | "mapfile" | "readarray" | "compgen" | "script":
            return any(re.match(r"-\w*[pfCWc]|--command|\0", text) for text in arguments)
        case program:
            return program in ("su", "runuser", "parallel", "fc")


def _other_spellings(command: Command) -> Iterator[Command]:
    """`git push` for `git -C app push`, and `pytest` for `uv run pytest`."""
    name, *arguments = command.words
    if command.program == "git":
        options, rest = _split_options(arguments, GIT_OPTIONS)
        if options:
            yield _inner(command, [name, *rest], incidental=True)
    elif runner := _RUNNERS.match(f"{command.program} {_joined(arguments[:1])} "):
        _, rest = _split_options(command.words[runner[0].count(" ") :], "-p --with --python")
        if rest:
            yield _inner(command, rest, incidental=True)
