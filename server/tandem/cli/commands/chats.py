"""The commands on stored chats."""

import asyncio
import os
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from tandem.app.engine import Engine
from tandem.app.events import Decided
from tandem.app.present.markdown import markdown
from tandem.app.project import Project
from tandem.app.session import ChatSession
from tandem.errors import ConfigError
from tandem.wording import counted

from ..terminal.output import print_changes, print_json, printable, say

LISTED = 50


async def chats(engine: Engine, project: Project, args: Namespace) -> int:
    if args.moved_from:
        former = await asyncio.to_thread(Path(args.moved_from).resolve)
        if not await engine.has_chats(former):
            raise ConfigError(f"--moved-from: there is no chat in {former}.")
        await engine.adopt(project.root, former)
    summaries = await engine.summaries(project.root, None if args.all else LISTED)
    for each in summaries:
        if args.json:
            print_json(asdict(each))
            continue
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated))
        state = each.reason or ("running" if each.running else "unfinished")
        state += f", {each.staged} staged" if each.staged else ""
        print(printable(f"{each.chat}  {when}  {state:<20}  {each.title}"))
    if not summaries and not args.json:
        say(f"There is no chat in {project.root} yet.")
    return 0


async def show(engine: Engine, project: Project, args: Namespace) -> int:
    session = await engine.open_chat(project.root, args.chat)
    events = await session.transcript()
    if args.json:
        for event in events:
            print_json(event)
    else:
        print(printable(markdown(session.id, events, trace=True)), end="")
    return 0


async def diff(engine: Engine, project: Project, args: Namespace) -> int:
    session, paths = await _chat_and_files(engine, project, args)
    pending = await session.edits.pending(paths)
    print_changes(pending.changes, session.root)
    for path in pending.conflicts:
        name = path.relative_to(session.root) if path.is_relative_to(session.root) else path
        say(f"Conflict: {name} has changed in the same lines since.")
    return 0


async def apply(engine: Engine, project: Project, args: Namespace) -> int:
    session, paths = await _chat_and_files(engine, project, args)
    return _report(await session.apply(paths))


async def discard(engine: Engine, project: Project, args: Namespace) -> int:
    session, paths = await _chat_and_files(engine, project, args)
    return _report(await session.discard(paths))


async def undo(engine: Engine, project: Project, args: Namespace) -> int:
    session, paths = await _chat_and_files(engine, project, args)
    return _report(await session.undo(paths))


async def restore(engine: Engine, project: Project, args: Namespace) -> int:
    return _report(await (await engine.open_chat(project.root, args.chat)).restore())


async def rewind(engine: Engine, project: Project, args: Namespace) -> int:
    session = await engine.open_chat(project.root, args.chat)
    rewound = await session.rewind(args.run, args.step)
    if args.json:
        print_json(asdict(rewound))
    else:
        say(f"{rewound.text}\nTo go on from there: tandem run --chat {rewound.chat} PROMPT")
    return 0


async def delete(engine: Engine, project: Project, args: Namespace) -> int:
    names = [args.chat]
    if args.chat is None:
        cutoff = time.time() - args.older_than * 86_400
        summaries = await engine.summaries(project.root, None)
        names = [each.chat for each in summaries if each.updated < cutoff]
    for name in names:
        if args.chat or await engine.is_stored(name):  # an attempt goes with its parent
            await engine.delete_chat(await engine.open_chat(project.root, name))
    say(f"Deleted {counted(len(names), 'chat')}.")
    return 0


def _report(decided: Decided) -> int:
    say(decided.text)
    return 0 if decided.ok else 1


async def _chat_and_files(
    engine: Engine, project: Project, args: Namespace
) -> tuple[ChatSession, list[Path] | None]:
    """`tandem apply Makefile` means that file of the latest chat."""
    word, names = args.chat, args.paths
    if word in (None, "last") or await engine.find_chat(project.root, word):
        return await engine.open_chat(project.root, word), [*map(_located, names)] or None
    latest, path = await engine.open_chat(project.root, None), _located(word)
    # A mistyped id must not send the files after it to the latest chat.
    is_known = path in await latest.edits.decided_or_staged_paths()
    is_file = is_known or await asyncio.to_thread(os.path.lexists, path)
    if word.isalnum() and not is_file:
        raise ConfigError(
            f"There is no chat {word}, and the latest chat has no such file. "
            "`tandem chats` lists the chats."
        )
    return latest, [path, *map(_located, names)]


def _located(name: str) -> Path:
    return Path(name).absolute().parent.resolve() / Path(name).name
