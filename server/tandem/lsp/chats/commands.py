"""The commands in an editor: its own, and what it adds to those of the table."""

import asyncio
import os
from base64 import b64encode
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

from tandem.app.commands import perform as table
from tandem.app.commands.functions import (
    AnswerArgs,
    ApprovalArgs,
    Arguments,
    ChatArgs,
    CodeReviewArgs,
    DecisionArgs,
    DiffArgs,
    Outcome,
    RewindArgs,
    find_request,
)
from tandem.app.commands.perform import slash_command
from tandem.app.commands.table import COMMANDS, slash_names
from tandem.app.comments import SEND_COMMENTS
from tandem.app.engine import EXPLAINED
from tandem.app.events import ApprovalRequested
from tandem.app.frontend import RunRequest
from tandem.app.session import SHOW_DIFF, ChatSession
from tandem.config.settings import Settings
from tandem.errors import ConfigError, Refused
from tandem.models.catalog import ListedModel
from tandem.models.providers import PROVIDERS
from tandem.workspace.buffers import name_in, uri_of

from ..command_names import EDITOR_COMMANDS
from .editor import EditorServices
from .presenter import ChatPresenter
from .registry import ChatRegistry, new_chat_with_last_draft
from .shapes import (
    Changes,
    ChatSummary,
    CommandsArgs,
    Contents,
    EditArgs,
    FileArgs,
    ListedProvider,
    ProjectArgs,
    RevokeArgs,
    RulesArgs,
    RunArgs,
    RunSettings,
    SendArgs,
    Sent,
    SettingsArgs,
    ShowArgs,
    SlashCommand,
    StagedFile,
    as_json,
    parse,
)
from .start_run import page_as_chat, send_prompt

Json = dict[str, Any]

_WITH_URI: dict[str, type[Arguments]] = {"rules": RulesArgs, "revoke": RevokeArgs}
"""An editor can have several projects open, so these take more than they do in the table."""


def shape_of(name: str) -> type[Arguments]:
    if name in EDITOR_COMMANDS:
        return get_type_hints(getattr(Commands, name))["args"]
    return _WITH_URI.get(name) or table.shape_of(name)


def _local_name(path: str) -> str:
    return name_in(path, windows=os.name == "nt") or path


class Commands:
    """A public method has its command's name. For one of the table's, it takes that one's place."""

    def __init__(self, services: EditorServices, chats: ChatRegistry) -> None:
        self._services, self._chats, self._client = services, chats, services.client

    async def perform(self, name: str, arguments: Sequence[Any]) -> Any:
        return as_json(await self._perform(name, parse(shape_of(name), arguments)))

    async def _perform(self, name: str, args: Arguments) -> Any:
        args = args.located(_local_name)
        if own := getattr(self, name, None):
            return await own(args)
        if COMMANDS[name].fits == "project" and not getattr(args, "chat", None):
            return (await self._without_chat(name, args, getattr(args, "uri", None))).result
        return await self._from_table(await self._chats.for_command(name, args), name, args)

    async def _from_table(self, presenter: ChatPresenter, name: str, args: Arguments) -> Any:
        if isinstance(args, DecisionArgs) and not args.wait:
            self._client.spawn(self._in_background(presenter, name, args))
            return {"chat": presenter.session.id}
        outcome = await table.perform(presenter.session, name, args)
        if outcome.text and not COMMANDS[name].is_request:
            self._client.tell(outcome.text)
        if outcome.started and getattr(args, "wait", False):
            return (await presenter.until_settled()).to_json()
        return outcome.result

    async def _without_chat(self, name: str, args: Arguments, uri: str | None) -> Outcome:
        async with self._blank_chat(self._chats.root(uri)) as session:
            outcome = await table.perform(session, name, args)
        if not COMMANDS[name].is_request:
            self._client.tell(outcome.text)
        return outcome

    @asynccontextmanager
    async def _blank_chat(self, root: Path) -> AsyncGenerator[ChatSession]:
        engine = self._services.engine
        session = await engine.new_chat(root)
        try:
            yield session
        finally:
            await engine.close_chat(session)

    @asynccontextmanager
    async def _kept_if_begun(self, session: ChatSession) -> AsyncGenerator[ChatPresenter]:
        presenter = self._chats.add(session)
        try:
            yield presenter
        finally:
            if not await session.is_stored():
                await self._chats.close(presenter)

    async def _in_background(self, presenter: ChatPresenter, name: str, args: Arguments) -> None:
        try:
            await table.perform(presenter.session, name, args)
        except EXPLAINED as error:
            self._client.warn(str(error))

    # What an editor adds to the table's commands

    async def status(self, args: ChatArgs) -> Json:
        try:
            presenter = await self._chats.for_command("status", args)
        except ConfigError:
            if args.chat:
                raise
            self._client.tell("there is no chat here yet.")
            return {"chat": None, "state": "idle"}
        return await self._from_table(presenter, "status", args)

    async def approve(self, args: ApprovalArgs) -> Json:
        presenter = await self._chats.for_command("approve", args)
        _, request = find_request([presenter.session], args)
        if args.choice == SHOW_DIFF and isinstance(request, ApprovalRequested):
            self._client.spawn(presenter.prompts.show_diff(request))
            return {"chat": presenter.session.id}
        return await self._from_table(presenter, "approve", args)

    async def diff(self, args: DiffArgs) -> Json:
        presenter = await self._chats.for_command("diff", args)
        if args.paths:
            patch = (await table.perform(presenter.session, "diff", args)).result["patch"]
            self._client.spawn(presenter.page.show_diff("files.diff", "Staged:", patch))
        else:
            self._client.spawn(presenter.show_diff())
        return {"chat": presenter.session.id}

    async def review(self, args: CodeReviewArgs) -> Json:
        if args.chat:
            return await self._from_table(await self._chats.resolve(args.chat), "review", args)
        touched, latest = self._services.documents.last_touched, self._chats.latest()
        root = self._chats.root(touched and touched.uri)
        current = latest.session if latest and latest.session.root == root else None
        session = await self._services.engine.chat_for_review(root, args.base, current)
        async with self._kept_if_begun(session) as presenter:
            return await self._from_table(presenter, "review", args)

    async def rewind(self, args: RewindArgs) -> Json:
        old = await self._chats.for_command("rewind", args)
        rewound = await self._from_table(old, "rewind", args)
        new = await self._chats.resolve(rewound["chat"])
        new.session.make_latest()
        if self._services.documents.at(old.page.path):
            self._client.spawn(new.show())
        return rewound

    # Prompts

    async def run(self, args: RunArgs) -> Json:
        async def start(session: ChatSession, request: RunRequest) -> None:
            await session.start(replace(request, keeps="nothing"))  # `run` or `ask` is the choice

        presenter = await send_prompt(self._services, self._chats, args, start)
        if args.wait:
            return (await presenter.until_settled()).to_json()
        return {"chat": presenter.session.id}

    async def ask(self, args: RunArgs) -> Json:
        return await self.run(args.model_copy(update={"mode": "read"}))

    async def send(self, args: SendArgs) -> Sent:
        """Without text, it sends the draft on the chat's page, or else the comments. One of
        Tandem's `/commands` is carried out at once, and one of the user's gets a run of its own.
        """
        shared = args.model_dump(exclude={"text", "chat", "question"})
        prompt = page_as_chat(self._services, RunArgs(prompt=args.text, chat=args.chat, **shared))
        if args.new and not prompt.chat:
            return await self._send_first(args, prompt)
        if slash_command(args.text)[0] == COMMANDS["review"].slash and not prompt.chat:
            given = table.typed_arguments("review", slash_command(args.text)[1])
            return Sent((await self._perform("review", given))["chat"])
        drafting = [
            each
            for each in self._chats
            if not args.text and (each.page.draft() or each.patch.comments())
        ]
        presenter = await self._chats.resolve(prompt.chat, drafting)
        chat, text = presenter.session.id, args.text or presenter.page.draft()
        await presenter.patch.queue_comments()
        if not text and any(each.path for each in (await presenter.session.read_state()).queued):
            if presenter.session.state != "idle":
                raise Refused("A run is going. The comments go with the next prompt.")
            text = SEND_COMMENTS
        if not text:
            raise Refused("Write under the chat's last heading first, and save if you must.")
        slash, typed = slash_command(text)
        sent = Sent(chat)
        if args.question:
            if args.images:
                raise ConfigError("images: cannot go with `question`")
            await self._perform("answer", AnswerArgs(text=text, chat=chat, question=args.question))
        elif name := slash_names().get(slash):
            sent = await self._typed_command(presenter, name, typed)
        elif (args.mode or args.attempts) and presenter.session.state != "idle":
            raise Refused("A run is going, so its mode and attempts cannot be changed.")
        else:
            prompt = prompt.model_copy(update={"prompt": text, "chat": chat})
            await send_prompt(self._services, self._chats, prompt, ChatSession.send)
        if not args.text:
            self._client.spawn(presenter.page.refresh(sent=text))
        return sent

    async def _send_first(self, args: SendArgs, prompt: RunArgs) -> Sent:
        slash, typed = slash_command(args.text)
        name = slash_names().get(slash, "")
        if name == "review":
            session = await self._services.engine.new_chat(self._chats.root(args.uri))
            async with self._kept_if_begun(session) as presenter:
                return await self._typed_command(presenter, name, typed)
        if name in COMMANDS and COMMANDS[name].fits == "project":
            given = table.typed_arguments(name, typed)
            return Sent("", (await self._without_chat(name, given, args.uri)).text)
        if name in COMMANDS:
            raise Refused(f"This chat has not begun, so there is nothing for /{slash} to do.")
        presenter = await send_prompt(self._services, self._chats, prompt, ChatSession.send)
        return Sent(presenter.session.id)

    async def _typed_command(self, presenter: ChatPresenter, name: str, typed: str) -> Sent:
        args = table.typed_arguments(name, typed).model_copy(update={"chat": presenter.session.id})
        if name in ("approve", "diff", "rewind"):  # these may open a page
            result = await self._perform(name, args)
            return Sent(result["chat"])
        outcome = await table.perform(presenter.session, name, args.located(_local_name))
        if outcome.text:
            self._client.tell(outcome.text)
        return Sent(presenter.session.id, outcome.text)

    # Pages

    async def new(self, args: ProjectArgs) -> Json:
        """A page that has not been sent yet is opened again, so that its draft is not lost."""
        root = self._chats.root(args.uri)
        here = (each.session for each in self._chats if each.session.root == root)
        unsent = [each for each in here if not await each.is_stored()]
        session = unsent[-1] if unsent else await new_chat_with_last_draft(self._services, root)
        return await self.show(ShowArgs(chat=self._chats.add(session).session.id))

    async def show(self, args: ShowArgs) -> Json:
        """A chat that is named becomes the latest."""
        presenter = await self._chats.resolve(args.chat)
        session, page = presenter.session, presenter.page
        if args.url:
            if args.url not in (each.url for each in session.log.state.previews):
                raise Refused(f"No job of this chat serves {args.url}.")
            self._client.spawn(self._client.browse(args.url))
            return {"chat": session.id, "uri": args.url}
        if args.job:
            await page.write_job(args.job)
            self._client.spawn(self._client.show(page.job_path))
            return {"chat": session.id, "uri": page.job_path.as_uri()}
        if args.chat:
            session.make_latest()
        await presenter.adopt_page()
        self._client.spawn(page.show())
        return {"chat": session.id, "uri": page.path.as_uri()}

    # What a client with its own interface draws

    async def chats(self, args: ProjectArgs) -> list[ChatSummary]:
        """The latest 100."""
        summaries = await self._services.engine.summaries(self._chats.root(args.uri), 100)
        live: dict[str, Json] = {
            session.id: {
                "state": "waiting" if session.needs_user else session.state,
                "jobs": len(session.log.state.jobs),
            }
            for session in self._services.engine
        }
        idle: Json = {"state": "idle", "jobs": 0}
        return [ChatSummary(**vars(each), **live.get(each.chat, idle)) for each in summaries]

    async def state(self, args: ChatArgs) -> Json:
        """To show a chat, draw this rather than follow its events."""
        return await (await self._chats.resolve(args.chat)).state()

    async def transcript(self, args: ChatArgs) -> list[Json]:
        """A reply is one `text` event, and reasoning is left out."""
        return await (await self._chats.resolve(args.chat)).session.transcript()

    async def changes(self, args: ChatArgs) -> Changes:
        session = (await self._chats.for_command("diff", args)).session
        files: list[StagedFile] = []
        for change in await session.edits.changes():
            described: Json = vars(change) | {"path": change.name, "uri": uri_of(change.path)}
            del described["name"]
            files.append(StagedFile(**described))
        verified, ignored = await session.edits.verified(), await session.edits.ignored()
        return Changes(session.id, uri_of(session.root), verified, [*ignored], files)

    async def contents(self, args: FileArgs) -> Contents:
        session = (await self._chats.for_command("diff", args)).session
        changes = (await session.edits.pending([args.path])).changes  # two, for a move
        old = (b64encode(each.base.data).decode() for each in changes if each.base)
        new = (b64encode(each.new.data).decode() for each in changes if each.new)
        return Contents(next(old, None), next(new, None))

    async def edit(self, args: EditArgs) -> Json:
        """The change from `seen` to `edited` is merged into the stage."""
        session = (await self._chats.for_command("diff", args)).session
        await session.edit_staged(args.path, args.seen, args.edited)
        return {"chat": session.id}

    async def settings(self, args: SettingsArgs) -> RunSettings:
        root, settings = await self._next_run(args)
        shown = settings.model_dump(include={"model", "mode", "reasoning", "attempts"})
        return RunSettings(**shown, root=uri_of(root))

    async def models(self, args: SettingsArgs) -> list[ListedModel]:
        _, settings = await self._next_run(args)
        return await self._services.engine.models_to_pick(settings)

    async def commands(self, args: CommandsArgs) -> list[SlashCommand]:
        engine, root = self._services.engine, self._chats.root(args.uri)
        if args.chat:
            root = (await self._chats.resolve(args.chat)).session.root
        settings = await engine.frontend.settings(root)
        commands = await asyncio.to_thread(engine.project(root).commands, settings)
        own = [SlashCommand(each.name, each.description, each.argument_hint) for each in commands]
        if not args.builtin:
            return own
        named = {slash: COMMANDS[name] for slash, name in slash_names().items()}
        builtin = [SlashCommand(slash, each.help, each.usage) for slash, each in named.items()]
        return [each for each in own if each.name not in named] + builtin

    async def providers(self, args: Arguments) -> list[ListedProvider]:
        return [
            ListedProvider(**vars(each), has_key=each.variable in os.environ) for each in PROVIDERS
        ]

    async def _next_run(self, args: SettingsArgs) -> tuple[Path, Settings]:
        root = self._chats.root(args.uri)
        if args.chat:
            session = (await self._chats.resolve(args.chat)).session
            if session.state == "idle":
                return session.root, await session.next_settings()
            root = session.root  # a run that finishes hands nothing on to the next
        async with self._blank_chat(root) as session:
            return session.root, await session.next_settings()
