"""Starting, steering and stopping runs."""

from dataclasses import replace

from tandem.app.frontend import RunRequest
from tandem.app.session import ChatSession
from tandem.errors import ConfigError, Refused

from ..arguments import (
    AnswerArgs,
    ChatArgs,
    ProceedArgs,
    ResumeArgs,
    RunArgs,
    SendArgs,
    TextArgs,
)
from ..editor_config import tools_of
from ..presenter import ChatPresenter
from ..start_run import page_as_chat, send_prompt
from .base import CommandGroup, Json, is_running


class RunCommands(CommandGroup):
    async def run(self, args: RunArgs) -> Json:
        async def start(session: ChatSession, request: RunRequest) -> None:
            await session.start(replace(request, keeps="nothing"))  # `run` or `ask` is the choice

        presenter = await send_prompt(self._services, self._chats, args, start)
        return await _started(presenter, wait=args.wait)

    async def ask(self, args: RunArgs) -> Json:
        return await self.run(args.model_copy(update={"mode": "read"}))

    async def send(self, args: SendArgs) -> Json:
        """Without text, it sends the draft on the chat's page."""
        shared = args.model_dump(exclude={"text", "chat", "question"})
        prompt = page_as_chat(self._services, RunArgs(prompt=args.text, chat=args.chat, **shared))
        if prompt.chat or not args.new:
            presenter = await self._chats.resolve(
                prompt.chat, lambda presenter: not args.text and presenter.page.draft()
            )
            text = args.text or presenter.page.draft()
            if not text:
                raise Refused("Write under the chat's last heading first, and save if you must.")
            if args.question:
                if args.images:
                    raise ConfigError("images: cannot go with `question`")
                return await self.answer(
                    AnswerArgs(text=text, chat=presenter.session.id, question=args.question)
                )
            if (args.mode or args.attempts) and is_running(presenter):
                raise Refused("A run is going, so its mode and attempts cannot be changed.")
            prompt = prompt.model_copy(update={"prompt": text, "chat": presenter.session.id})
        presenter = await send_prompt(self._services, self._chats, prompt, ChatSession.send)
        if not args.text:
            self._client.spawn(presenter.page.refresh(sent=prompt.prompt))
        return {"chat": presenter.session.id}

    async def proceed(self, args: ProceedArgs) -> Json:
        planned = [presenter for presenter in self._chats if await presenter.session.has_plan()]
        chat = (await self._chats.resolve(args.chat, planned.__contains__)).session.id
        prompt = RunArgs(prompt=args.text, chat=chat)
        started = await send_prompt(self._services, self._chats, prompt, ChatSession.carry_out_plan)
        return await _started(started, wait=args.wait)

    async def steer(self, args: TextArgs) -> Json:
        session = (await self._chats.resolve(args.chat, is_running)).session
        await session.steer(args.text)
        if session.state == "idle":
            self._client.tell("no run is going, so the chat's next one will be told.")
        return {"chat": session.id}

    async def answer(self, args: AnswerArgs) -> Json:
        asking = [
            presenter for presenter in self._chats if await presenter.session.open_questions()
        ]
        waiting = [presenter for presenter in asking if presenter.session.is_asking] or asking
        session = (await self._chats.resolve(args.chat, waiting.__contains__)).session
        await session.answer(args.text, args.question)
        if session.state == "idle":
            self._client.tell("the run has ended, so the chat's next one gets your answer.")
        return {"chat": session.id}

    async def pause(self, args: ChatArgs) -> Json:
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.state == "running"
        )
        presenter.session.pause()
        return {"chat": presenter.session.id}

    async def resume(self, args: ResumeArgs) -> Json:
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.state == "paused"
        )
        self._services.documents.user_stopped_typing()
        started = await presenter.session.resume(tools_of(self._client))
        return await _started(presenter, wait=started and args.wait)

    async def cancel(self, args: ChatArgs) -> Json:
        session = (await self._chats.resolve(args.chat, is_running)).session
        session.cancel()
        return {"chat": session.id}


async def _started(presenter: ChatPresenter, *, wait: bool) -> Json:
    return (await presenter.until_settled()).to_json() if wait else {"chat": presenter.session.id}
