"""What each command does. A method's name is the command's, and its argument has the fields."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tandem.app.changes import changes_of
from tandem.app.engine import EXPLAINED
from tandem.app.present.status_lines import verification_label
from tandem.app.prompt.system import addition
from tandem.app.questions import late_answer, settle
from tandem.app.review.review import Outcome, Review
from tandem.app.run.active import ActiveRun
from tandem.core.events import Answered
from tandem.errors import ConfigError, Refused
from tandem.journal.mailbox import Mailbox
from tandem.journal.transcript import transcript
from tandem.workspace.editor.uris import name_in

from .arguments import (
    ApprovalArgs,
    ChatArgs,
    ProjectArgs,
    ResumeArgs,
    ReviewArgs,
    RunArgs,
    TextArgs,
)
from .presenter import ChatPresenter
from .registry import ChatRegistry
from .services import EditorServices
from .start_run import start_run

Json = dict[str, Any]


class Commands:
    def __init__(self, services: EditorServices, conversations: ChatRegistry) -> None:
        self._services, self._conversations = services, conversations
        self._meant = conversations.meant

    async def run(self, fields: RunArgs) -> Json:
        return await start_run(self._services, self._conversations, fields)

    async def ask(self, fields: RunArgs) -> Json:
        return await self.run(fields.model_copy(update={"mode": "read"}))

    async def send(self, fields: TextArgs) -> Json:
        """Answer, steer or go on, whichever fits. With no text, send the draft on the page."""
        it = await self._meant(fields.chat, lambda each: not fields.text and each.page.draft())
        text = fields.text or it.page.draft()
        if not text:
            raise Refused("Write under the chat's last heading first, and save if you must.")
        said = TextArgs(text=text, chat=it.chat.id)
        if it.run:
            await (self.answer(said) if it.questions else self.steer(said))
        else:
            await self.run(RunArgs(prompt=text, chat=it.chat.id))
        if not fields.text:
            self._services.client.spawn(it.page.refresh(sent=text))
        return {"chat": it.chat.id}

    async def steer(self, fields: TextArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run)
        text = _words(fields)
        if it.run and not it.run.ended.done():
            it.run.steer(text)
        else:
            await Mailbox(it.chat).post(addition(text))
            self._services.client.tell("no run is going, so the chat's next one will be told.")
        return {"chat": it.chat.id}

    async def answer(self, fields: TextArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.questions)
        if it.run:
            await it.run.questions.answer(_words(fields), fields.question)
        else:
            mailbox = Mailbox(it.chat)
            question = await settle(mailbox, _words(fields), fields.question)
            await mailbox.post(late_answer(question))
            it.hear(Answered(question.id, fields.text))
            self._services.client.tell(
                "the run has ended, so the chat's next one gets your answer."
            )
        return {"chat": it.chat.id}

    async def pause(self, fields: ChatArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run and not each.run.steering.paused)
        _running(it).steering.pause()
        return {"chat": it.chat.id}

    async def resume(self, fields: ResumeArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run and each.run.steering.paused)
        if it.run:
            it.run.steering.resume()
            return {"chat": it.chat.id}
        past = await it.chat.past_runs(1)
        if not past or past[0].done:
            raise Refused("There is nothing to resume: the chat's last run is done.")
        return await self.run(RunArgs(prompt="Go on.", chat=it.chat.id, wait=fields.wait))

    async def cancel(self, fields: ChatArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run)
        if it.run:
            it.run.cancel()
        return {"chat": it.chat.id}

    async def approve(self, fields: ApprovalArgs) -> Json:
        prompt = self._services.prompts.find(fields.request, fields.chat)
        choices = prompt.approval.choices
        if fields.choice not in (None, *choices):
            raise ConfigError(f"choice: should be one of {', '.join(choices)}")
        prompt.settle(fields.choice or choices[1])
        return {"chat": prompt.chat}

    async def deny(self, fields: ApprovalArgs) -> Json:
        prompt = self._services.prompts.find(fields.request, fields.chat)
        prompt.settle(prompt.approval.choices[0] if prompt.kind == "approval" else None)
        return {"chat": prompt.chat}

    async def show(self, fields: ChatArgs) -> Json:
        it = await self._meant(fields.chat)
        await it.adopt_page()
        self._services.client.spawn(it.page.show())
        return {"chat": it.chat.id, "uri": it.page.path.as_uri()}

    async def diff(self, fields: ChatArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.staging.files)
        self._services.client.spawn(it.show_diff())
        return {"chat": it.chat.id}

    async def status(self, fields: ChatArgs) -> Json:
        try:
            it = await self._meant(fields.chat, lambda each: each.run)
        except ConfigError:
            if fields.chat:
                raise
            self._services.client.tell("there is no chat here yet.")
            return {"chat": None, "state": "idle"}
        if not it.run:
            await it.staging.refresh()
        status, staging = it.status(), it.staging
        staged = (
            f"staged: {staging.summary}, {verification_label(staging.verified)}"
            if staging.files
            else ""
        )
        facts = [f"chat {it.chat.id}", status["doing"] or status["reason"] or "idle", staged]
        self._services.client.tell(" · ".join(filter(None, facts)))
        return status

    async def apply(self, fields: ReviewArgs) -> Json:
        return await self._decide(fields, Review.apply, Review.apply_hunk)

    async def discard(self, fields: ReviewArgs) -> Json:
        return await self._decide(fields, Review.discard, Review.discard_hunk)

    async def undo(self, fields: ReviewArgs) -> Json:
        return await self._decide(fields, Review.undo, None)

    async def chats(self, fields: ProjectArgs) -> list[Json]:
        root = self._conversations.root(fields.uri)
        return [asdict(each) for each in await self._services.engine.summaries(root, 100)]

    async def transcript(self, fields: ChatArgs) -> list[Json]:
        return await transcript((await self._meant(fields.chat)).chat)

    async def changes(self, fields: ChatArgs) -> Json:
        it = await self._meant(fields.chat, lambda each: each.staging.files)
        return await changes_of(await self._services.engine.peek(it.chat))

    async def _decide(
        self,
        fields: ReviewArgs,
        on_files: Callable[[Review, list[Path] | None], Awaitable[Outcome]],
        on_hunk: Callable[[Review, Path, str], Awaitable[Outcome]] | None,
    ) -> Json:
        undoing = on_hunk is None
        it = await self._meant(
            fields.chat, lambda each: each.staging.undoable if undoing else each.staging.files
        )

        async def action(review: Review) -> Outcome:
            paths = None if fields.paths is None else [_located(review, p) for p in fields.paths]
            if fields.hunk is None:
                return await on_files(review, paths)
            if on_hunk is None or not paths or len(paths) != 1:
                raise ConfigError("hunk: needs apply or discard, and exactly one path")
            return await on_hunk(review, paths[0], fields.hunk)

        async def in_background() -> None:
            try:
                await it.decide(action)
            except EXPLAINED as error:
                self._services.client.warn(str(error))

        if not fields.wait:
            self._services.client.spawn(in_background())
            return {"chat": it.chat.id}
        outcome = await it.decide(action)
        return {
            "chat": it.chat.id,
            "ok": outcome.ok,
            "applied": outcome.verb == "Applied" and outcome.ok and bool(outcome.files),
            "changed": outcome.files,
            "conflicts": outcome.conflicts,
            "refused": outcome.refused,
            "text": outcome.summary,
        }


def _running(conversation: ChatPresenter) -> ActiveRun:
    if conversation.run is None:
        raise Refused("No run is going.")
    return conversation.run


def _words(fields: TextArgs) -> str:
    if not fields.text.strip():
        raise ConfigError("text: should not be empty")
    return fields.text


def _located(review: Review, name: str) -> Path:
    """A name in the project, an absolute path or a URI."""
    named = name_in(name, windows=os.name == "nt") or name
    itself = review.view.locate(named, follow=False)
    return itself if review.view.stage.get(itself) else review.view.locate(named)
