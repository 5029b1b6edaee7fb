"""The commands on stored chats."""

import asyncio
import os
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path

from tandem.app.engine import Engine
from tandem.app.present.markdown import markdown
from tandem.app.project import Project
from tandem.app.review.review import Outcome, Review
from tandem.errors import ConfigError
from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.journal.transcript import transcript
from tandem.wording import counted

from ..terminal.output import print_changes, print_json, printable, say

LISTED = 50


async def chats(engine: Engine, project: Project, args: Namespace) -> int:
    if args.moved_from:
        await engine.adopt(project.root, await asyncio.to_thread(Path(args.moved_from).resolve))
    summaries = await engine.summaries(project.root, None if args.all else LISTED)
    for each in summaries:
        if args.json:
            print_json(asdict(each))
            continue
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated))
        state = (each.reason or "unfinished") + (f", {each.staged} staged" if each.staged else "")
        print(printable(f"{each.chat}  {when}  {state:<20}  {each.title}"))
    if not summaries and not args.json:
        say(f"There is no chat in {project.root} yet.")
    return 0


async def show(engine: Engine, project: Project, args: Namespace) -> int:
    chat = await engine.chat(project.root, args.chat)
    events = await transcript(chat)
    if args.json:
        for event in events:
            print_json(event)
    else:
        print(printable(markdown(chat.id, events, trace=True)), end="")
    return 0


async def diff(engine: Engine, project: Project, args: Namespace) -> int:
    chat, names = await _chat_and_files(engine, project, args)
    view = await engine.view(chat)
    pending, paths = await view.pending(), _located(names)
    if unknown := [
        name for name, path in zip(names, paths, strict=True) if not view.stage.get(path)
    ]:
        raise ConfigError(f"{unknown[0]} is neither a chat nor a staged file.")
    print_changes([c for c in pending.changes if not paths or c.path in paths], view.root)
    for path in pending.conflicts:
        say(f"Conflict: {view.name_of(path)} has changed in the same lines since.")
    return 0


async def apply(engine: Engine, project: Project, args: Namespace) -> int:
    return await _decide(engine, project, args, Review.apply)


async def discard(engine: Engine, project: Project, args: Namespace) -> int:
    return await _decide(engine, project, args, Review.discard)


async def undo(engine: Engine, project: Project, args: Namespace) -> int:
    return await _decide(engine, project, args, Review.undo)


async def delete(engine: Engine, project: Project, args: Namespace) -> int:
    names = [args.chat]
    if args.chat is None:
        cutoff = time.time() - args.older_than * 86_400
        summaries = await engine.summaries(project.root, None)
        names = [each.chat for each in summaries if each.updated < cutoff]
    for name in names:
        await engine.delete(await engine.chat(project.root, name))
    say(f"Deleted {counted(len(names), 'chat')}.")
    return 0


async def _decide(
    engine: Engine,
    project: Project,
    args: Namespace,
    action: Callable[[Review, list[Path] | None], Awaitable[Outcome]],
) -> int:
    chat, names = await _chat_and_files(engine, project, args)
    async with engine.review(chat) as review:
        outcome = await action(review, _located(names) or None)
    say(outcome.summary)
    return 0 if outcome.ok else 1


async def _chat_and_files(
    engine: Engine, project: Project, args: Namespace
) -> tuple[Chat, list[str]]:
    """`tandem apply Makefile` means that file of the latest chat."""
    word, paths = args.chat, args.paths
    if word in (None, "last") or await engine.journal.find(word):
        return await engine.chat(project.root, word), paths
    latest = await engine.chat(project.root, None)
    # A mistyped id must not send the files after it to the latest chat.
    if word.isalnum() and not await _is_file_of(latest, word):
        raise ConfigError(
            f"There is no chat {word}, and the latest chat has no such file. "
            "`tandem chats` lists the chats."
        )
    return latest, [word, *paths]


async def _is_file_of(chat: Chat, name: str) -> bool:
    """A file that the chat adds or has deleted is not on disk."""
    [path] = _located([name])
    if await asyncio.to_thread(os.path.lexists, path):
        return True
    decided = any(path in each.files for each in await Decisions(chat).all())
    return decided or bool((await chat.stage()).get(path))


def _located(names: list[str]) -> list[Path]:
    return [Path(name).absolute().parent.resolve() / Path(name).name for name in names]
