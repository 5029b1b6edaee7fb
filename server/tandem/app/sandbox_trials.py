"""Tries what most runs need: git, the project's toolchain, a file watcher and language servers."""

import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from tandem.langservers.known import LANGUAGES
from tandem_tools.command_output import plain_text
from tandem_tools.contract import Completed, ToolError

from .engine import Engine
from .run.assemble import borrow_shell

_SECONDS = 60
_LINES_OF_A_FAILURE = 3

# By the files that show that a project uses it.
_TOOLCHAINS = {
    "pyproject.toml setup.py requirements.txt": "python3 --version",
    "uv.lock": "uv python find",
    "poetry.lock": "poetry env info --executable",
    "package.json": "node --version",
    "package-lock.json": "npm --version",
    "pnpm-lock.yaml": "pnpm --version",
    "yarn.lock": "yarn --version",
    "Cargo.toml": "cargo --version",
    "go.mod": "go version",
    "pom.xml": "mvn --batch-mode --quiet --version",
    "build.gradle build.gradle.kts": "java -version",
    "Gemfile": "ruby --version",
    "Package.swift": "swift package tools-version",
    "Makefile": "make --version",
    "CMakeLists.txt": "cc --version",
}
_WATCH = """
import pathlib, sys, tempfile, watchfiles
with tempfile.TemporaryDirectory(dir=".") as folder:
    turns = watchfiles.watch(folder, force_polling=False, rust_timeout=100, yield_on_timeout=True)
    for turn, changes in zip(range(50), turns):
        if changes:
            print("it saw a change")
            break
        pathlib.Path(folder, "file").write_text(str(turn))
    else:
        sys.exit("it saw no change, so hot reload will not work")
"""


async def try_programs(engine: Engine, root: Path) -> AsyncIterator[tuple[bool, str]]:
    """Whether each works, and what it said. They run in a chat that is not kept."""
    session = await engine.new_chat(root)
    try:
        async with session.between_runs("doctor") as context, borrow_shell(context) as shell:
            for name, line in _trials(root):
                done = await shell.run(line, _SECONDS)
                yield done.code == 0, f"{name}{_outcome(done)}"
    except ToolError as error:
        yield False, str(error)
    finally:
        await engine.delete_chat(session)


async def try_language_servers(engine: Engine, root: Path) -> AsyncIterator[tuple[bool, str]]:
    """Those that a run would use on the project's files, and the languages that lack one."""
    session = await engine.new_chat(root)
    try:
        async with session.between_runs("doctor") as context, borrow_shell(context):
            config, view = context.config, context.view
            servers = await context.resources.language_servers(
                config, view, lambda text: None, context.policy.may_read
            )
            every = await view.glob("**/*")
            for language in LANGUAGES if config.settings.lsp is None else ():
                files = [path for path in every if path.suffix[1:] in language.suffixes]
                if files and not (servers and any(map(servers.handle, files))):
                    names = " or ".join(command.split()[0] for command in language.commands)
                    yield False, f"Edits to {language.name} are not checked. Install {names}."
            if servers:
                async for server, problem in servers.try_each(every):
                    yield not problem, problem or f"{shlex.join(server.command)} answers."
    finally:
        await engine.delete_chat(session)


def _trials(root: Path) -> Iterator[tuple[str, str]]:
    """A program that the user lacks too is no fault of the sandbox."""
    in_git = any((folder / ".git").exists() for folder in (root, *root.parents))
    lines = [f"git {'status --short >/dev/null && git ' if in_git else ''}--version"]
    for files, line in _TOOLCHAINS.items():
        lines += [line] if any((root / name).exists() for name in files.split()) else []
    yield from ((line.split()[0], line) for line in lines if shutil.which(line.split()[0]))
    yield "A file watcher", shlex.join([sys.executable, "-P", "-c", _WATCH])


def _outcome(done: Completed) -> str:
    printed = (line.strip() for line in plain_text(done.output).splitlines())
    lines = [line for line in printed if line and not line.startswith("Picked up JAVA_")]
    if done.code == 0:
        return f" works: {' '.join(lines[:1])}"
    how = f" did not end in {_SECONDS} s:" if done.code is None else " fails:"
    return " ".join([how, *lines[-_LINES_OF_A_FAILURE:], *done.notes])
