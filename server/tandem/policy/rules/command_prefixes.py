"""The rule that `Always allow` offers for a command: one that will match again, and is safe to."""

import re
from collections.abc import Sequence

from ..shell.git_use import GitCall
from ..shell.part_types import Command, program_name
from .command_patterns import exact_pattern

_WITH_SUBCOMMANDS = """
    bundle cabal cargo composer dart docker dotnet flutter go gradle gradlew hatch helm just
    kubectl make mix mvn mvnw npm pdm pip pip3 pnpm poetry rake ruff stack swift terraform uv yarn
""".split()  # noqa: SIM905
_CHECKERS = """
    black ctest eslint flake8 gofmt isort jest mocha mypy phpunit prettier pylint pyright pytest
    rspec rubocop rustfmt shellcheck tsc unittest vitest
""".split()  # noqa: SIM905
# With these, the arguments can name any program, or destroy any amount of work.
_OPEN_ENDED = """
    apply clean compose config container create delete destroy dlx env exec explore init node push
    reset restore rm run shell system tool workspace workspaces x
""".split()  # noqa: SIM905
_RUN_PROGRAMS = re.compile(
    r"(uv|poetry|pdm|hatch) run|(bundle|npm|pnpm|yarn) exec|python[\d.]* -m|npx"
)
_RUN_SCRIPTS = re.compile(r"(npm|pnpm|yarn) run")
_NAME = re.compile(r"[a-zA-Z][\w:-]*", re.ASCII)
_PROGRAM = re.compile(r"[\w./-]+", re.ASCII)

_GITHUB_JOBS = re.compile(
    r"gh (pr|issue|run) (checks|comment|create|diff|edit|list|ready|status|view|watch)"
)
_GIT_JOBS = """
    add blame branch cherry-pick commit describe diff fetch grep log ls-files ls-remote merge mv
    pull rev-list rev-parse revert shortlog show stash status switch tag
""".split()  # noqa: SIM905
_NEW_BRANCH = {"checkout": "-q?b", "switch": "-q?c"}
_RISKY_ACTIONS = re.compile(
    r"(clean|filter-branch|filter-repo|prune|update-ref)\b"
    r"|bisect run|reflog (delete|expire)|stash (clear|drop)|submodule foreach"
)
_RISKY_OPTIONS = """
    --discard-changes --exec --extcmd --force-create --force-with-lease --hard --mirror
    --open-files-in-pager --output --receive-pack --skip --strategy --upload-pack
""".split()  # noqa: SIM905
_RISKY_OPTIONS_OF = {
    "branch": "-C -D -M -f",
    "checkout": "-B -f",
    "clone": "-c -u --config --template",
    "fetch": "-f -P --prune-tags",
    "grep": "-O",
    "mv": "-f",
    "pull": "-f -s",
    "merge": "-s",
    "push": "-d -f --delete --prune",
    "rebase": "-s -x",
    "rm": "-f",
    "switch": "-C -f",
    "tag": "-d -f --delete",
    "worktree": "-B -f",
}


def pattern_to_save(command: Command) -> str | None:
    """A prefix such as `cargo test *` for a program that does one job, else the exact command."""
    if is_risky(command):
        return None
    outermost = command
    while outermost.outer:
        outermost = outermost.outer
    exact = exact_pattern(command) and exact_pattern(outermost)
    if command.outer or command.assignments:
        return exact
    words = [word.text for word in command.words]
    # These two are given messages, often in a here-document, which no exact rule could hold.
    if command.program == "git":
        length = _git_prefix_length(command)
    elif command.program == "gh":
        length = 3 if _GITHUB_JOBS.fullmatch(" ".join(words[:3])) else 0
    else:
        length = len(_prefix(words)) if exact else 0
    prefix = Command(command.words[:length])
    if length and all(word.known for word in prefix.words):
        return f"{exact_pattern(prefix)} *"
    return exact


def is_risky(command: Command) -> bool:
    """Whether it is git, and may destroy work or run a program that its arguments name.

    No rule is saved for such a command, and the `*` of a saved rule does not cover it.
    """
    if command.program != "git":
        return False
    call = GitCall(command)
    risky = [*_RISKY_OPTIONS, *_RISKY_OPTIONS_OF.get(call.name, "").split()]
    # Git takes any unambiguous start of a long option.
    if any(name.startswith(option) for option in call.options for name in risky):
        return True
    if _RISKY_ACTIONS.match(call.action(1)) or any(word.computed for word in call.operands):
        return True
    match call.name:
        case "push" | "fetch" | "pull":
            return any(word.text.startswith(("+", ":")) for word in (*call.operands, *call.paths))
        case "checkout":
            return not call.changes_repository  # then it overwrites files
        case "restore":
            return call.options not in ({"--staged"}, {"-S"})
        case _:
            return False


def _git_prefix_length(command: Command) -> int:
    call = GitCall(command)
    start = len(command.words) - len(call.arguments)
    arguments = [word.text for word in call.arguments]
    if option := _NEW_BRANCH.get(call.name):
        for count, argument in enumerate(arguments, 1):
            if re.fullmatch(option, argument):
                return start + count
    if call.name == "push" and len(call.operands) > 1:
        return start + arguments.index(call.operands[0].text) + 1  # up to the remote
    return start if call.name in _GIT_JOBS else 0


def _prefix(words: Sequence[str]) -> Sequence[str]:
    if not words or not _PROGRAM.fullmatch(words[0]):
        return []
    names = [program_name(words[0]), *words[1:]]
    for count in (1, 2):
        if _RUN_PROGRAMS.fullmatch(" ".join(names[:count])):
            inner = _prefix(words[count:])
            return inner and [*words[:count], *inner]
    if names[0] in _CHECKERS:
        return words[:1]
    count = 3 if _RUN_SCRIPTS.fullmatch(" ".join(names[:2])) else 2
    if names[0] not in _WITH_SUBCOMMANDS or len(words) < count:
        return []
    is_one_job = _NAME.fullmatch(words[count - 1]) and (count == 3 or words[1] not in _OPEN_ENDED)
    return words[:count] if is_one_job else []
