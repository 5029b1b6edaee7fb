"""The rule that `Always allow` offers for a command, where a prefix is safe to offer."""

import re
from collections.abc import Sequence

from ..shell.part_types import Command, program_name

_WITH_SUBCOMMANDS = """
    bundle cabal cargo composer dart docker dotnet flutter git go gradle gradlew hatch helm just
    kubectl make mix mvn mvnw npm pdm pip pip3 pnpm poetry rake ruff stack swift terraform uv yarn
""".split()  # noqa: SIM905
_CHECKERS = """
    black ctest eslint flake8 gofmt isort jest mocha mypy phpunit prettier pylint pyright pytest
    rspec rubocop rustfmt shellcheck tsc unittest vitest
""".split()  # noqa: SIM905
# With these, the arguments can name any program, or destroy any amount of work.
_OPEN_ENDED = """
    apply bisect checkout clean clone compose config container create delete destroy difftool dlx
    env exec explore filter-branch init node push rebase reset restore rm run shell submodule
    switch system tool workspace workspaces x
""".split()  # noqa: SIM905
_RUN_PROGRAMS = re.compile(
    r"(uv|poetry|pdm|hatch) run|(bundle|npm|pnpm|yarn) exec|python[\d.]* -m|npx"
)
_RUN_SCRIPTS = re.compile(r"(npm|pnpm|yarn) run")
_NAME = re.compile(r"[a-zA-Z][\w:-]*", re.ASCII)
_PROGRAM = re.compile(r"[\w./-]+", re.ASCII)


def prefix_pattern(command: Command) -> str | None:
    """Such as `cargo test *`. None for a program that is not known to do one job."""
    if command.outer or command.assignments or command.scripted:
        return None
    prefix = _prefix([word.text for word in command.words])
    return " ".join([*prefix, "*"]) if prefix else None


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
