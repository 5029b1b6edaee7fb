"""What each command does. A method's name is the command's, and its argument has the fields."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tandem.app.changes import changes_of
from tandem.app.engine import EXPLAINED
from tandem.app.present.status_lines import verdict
from tandem.app.prompt.system import addition
from tandem.app.questions import late_answer, settle
from tandem.app.review.review import Outcome, Review
from tandem.app.run.active import ActiveRun
from tandem.core.events import Answered
from tandem.errors import ConfigError, Refused
from tandem.journal.mailbox import Mailbox
from tandem.journal.transcript import replay
from tandem.workspace.editor.uris import name_in

from .arguments import Decide, Reply, Resume, Say, Start, Where, Which
from .presenter import Conversation
from .registry import Conversations
from .services import Desk
from .start_run import start_run

Json = dict[str, Any]


class Commands:
    def __init__(self, desk: Desk, conversations: Conversations) -> None:
        self._desk, self._conversations = desk, conversations
        self._meant = conversations.meant

    async def run(self, fields: Start) -> Json:
        return await start_run(self._desk, self._conversations, fields)

    async def ask(self, fields: Start) -> Json:
        return await self.run(fields.model_copy(update={"mode": "read"}))

    async def send(self, fields: Say) -> Json:
        """Answer, steer or go on, whichever fits. With no text, send the draft on the page."""
        it = await self._meant(fields.chat, lambda each: not fields.text and each.page.draft())
        text = fields.text or it.page.draft()
        if not text:
            raise Refused("Write under the chat's last heading first, and save if you must.")
        said = Say(text=text, chat=it.chat.id)
        if it.run:
            await (self.answer(said) if it.questions else self.steer(said))
        else:
            await self.run(Start(prompt=text, chat=it.chat.id))
        if not fields.text:
            self._desk.client.spawn(it.page.refresh(sent=text))
        return {"chat": it.chat.id}

    async def steer(self, fields: Say) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run)
        text = _words(fields)
        if it.run and not it.run.ended.done():
            it.run.steer(text)
        else:
            await Mailbox(it.chat).post(addition(text))
            self._desk.client.tell("no run is going, so the chat's next one will be told.")
        return {"chat": it.chat.id}

    async def answer(self, fields: Say) -> Json:
        it = await self._meant(fields.chat, lambda each: each.questions)
        if it.run:
            await it.run.questions.answer(_words(fields), fields.question)
        else:
            mailbox = Mailbox(it.chat)
            question = await settle(mailbox, _words(fields), fields.question)
            await mailbox.post(late_answer(question))
            it.hear(Answered(question.id, fields.text))
            self._desk.client.tell("the run has ended, so the chat's next one gets your answer.")
        return {"chat": it.chat.id}

    async def pause(self, fields: Which) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run and not each.run.steering.paused)
        _running(it).steering.pause()
        return {"chat": it.chat.id}

    async def resume(self, fields: Resume) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run and each.run.steering.paused)
        if it.run:
            it.run.steering.resume()
            return {"chat": it.chat.id}
        past = await it.chat.past_runs(1)
        if not past or past[0].done:
            raise Refused("There is nothing to resume: the chat's last run is done.")
        return await self.run(Start(prompt="Go on.", chat=it.chat.id, wait=fields.wait))

    async def cancel(self, fields: Which) -> Json:
        it = await self._meant(fields.chat, lambda each: each.run)
        if it.run:
            it.run.cancel()
        return {"chat": it.chat.id}

    async def approve(self, fields: Reply) -> Json:
        prompt = self._desk.prompts.find(fields.request, fields.chat)
        choices = prompt.approval.choices
        if fields.choice not in (None, *choices):
            raise ConfigError(f"choice: should be one of {', '.join(choices)}")
        prompt.settle(fields.choice or choices[1])
        return {"chat": prompt.chat}

    async def deny(self, fields: Reply) -> Json:
        prompt = self._desk.prompts.find(fields.request, fields.chat)
        prompt.settle(prompt.approval.choices[0] if prompt.kind == "approval" else None)
        return {"chat": prompt.chat}

    async def show(self, fields: Which) -> Json:
        it = await self._meant(fields.chat)
        await it.adopt_page()
        self._desk.client.spawn(it.page.show())
        return {"chat": it.chat.id, "uri": it.page.path.as_uri()}

    async def diff(self, fields: Which) -> Json:
        it = await self._meant(fields.chat, lambda each: each.staging.files)
        self._desk.client.spawn(it.show_diff())
        return {"chat": it.chat.id}

    async def status(self, fields: Which) -> Json:
        try:
            it = await self._meant(fields.chat, lambda each: each.run)
        except ConfigError:
            if fields.chat:
                raise
            self._desk.client.tell("there is no chat here yet.")
            return {"chat": None, "state": "idle"}
        if not it.run:
            await it.staging.refresh()
        status, staging = it.status(), it.staging
        staged = f"staged: {staging.summary}, {verdict(staging.verified)}" if staging.files else ""
        facts = [f"chat {it.chat.id}", status["doing"] or status["reason"] or "idle", staged]
        self._desk.client.tell(" · ".join(filter(None, facts)))
        return status

    async def apply(self, fields: Decide) -> Json:
        return await self._decide(fields, Review.apply, Review.apply_hunk)

    async def discard(self, fields: Decide) -> Json:
        return await self._decide(fields, Review.discard, Review.discard_hunk)

    async def undo(self, fields: Decide) -> Json:
        return await self._decide(fields, Review.undo, None)

    async def chats(self, fields: Where) -> list[Json]:
        root = self._conversations.root(fields.uri)
        return [asdict(each) for each in await self._desk.engine.summaries(root, 100)]

    async def transcript(self, fields: Which) -> list[Json]:
        return await replay((await self._meant(fields.chat)).chat)

    async def changes(self, fields: Which) -> Json:
        it = await self._meant(fields.chat, lambda each: each.staging.files)
        return await changes_of(await self._desk.engine.peek(it.chat))

    async def _decide(
        self,
        fields: Decide,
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
                self._desk.client.warn(str(error))

        if not fields.wait:
            self._desk.client.spawn(in_background())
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


def _running(conversation: Conversation) -> ActiveRun:
    if conversation.run is None:
        raise Refused("No run is going.")
    return conversation.run


def _words(fields: Say) -> str:
    if not fields.text.strip():
        raise ConfigError("text: should not be empty")
    return fields.text


def _located(review: Review, name: str) -> Path:
    """A name in the project, an absolute path or a URI."""
    named = name_in(name, windows=os.name == "nt") or name
    itself = review.view.locate(named, follow=False)
    return itself if review.view.stage.get(itself) else review.view.locate(named)
