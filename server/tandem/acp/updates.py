"""A chat's state, live or reopened, as the protocol's session updates."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import acp
from acp import schema

from tandem.app.chat_state import (
    AttemptsItem,
    ChatState,
    DecisionItem,
    EndingItem,
    Item,
    ItemChange,
    JobItem,
    NoticeItem,
    QuestionItem,
    SummaryItem,
    TextItem,
    Todo,
    ToolItem,
    UserItem,
)
from tandem.app.events import ON_DISK
from tandem.app.present.following import Additions, from_the_start
from tandem.app.present.status_lines import attempt_line, brief
from tandem.core.messages import Usage, split_data_uri
from tandem.wording import one_line
from tandem_tools.contract import fenced

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
_STATUSES = {
    "running": "in_progress",
    "ok": "completed",
    "failed": "failed",
    "denied": "failed",
    "unknown": "failed",
}


class Updates:
    def __init__(self) -> None:
        self.diffs: dict[str, list[schema.FileEditToolCallContent]] = {}
        """What each running call has changed, by its id in the run."""
        self._ids = (f"call-{number}" for number in count(1))  # a model's ids repeat across runs
        self._announced: dict[int, str] = {}
        """The ids of the running calls, by the index of their item."""
        self._awaiting_start: dict[str, str] = {}
        self._additions = Additions()
        self._mid_paragraph = False
        self._todos: tuple[Todo, ...] = ()
        self._usage = Usage()

    def of(
        self, changes: Iterable[ItemChange], state: ChatState, window: int | None
    ) -> Iterator[Update]:
        yield from self._items(changes, is_live=True)
        yield from self._changed_plan(state)
        if window and state.context_tokens and state.usage != self._usage:
            self._usage = state.usage
            yield _usage(state, window)

    def replay(self, state: ChatState) -> Iterator[Update]:
        yield from self._items(from_the_start(state), is_live=False)
        for queued in state.queued:
            yield from _said(UserItem(queued.text, queued.images))
        yield from self._changed_plan(state)

    def note(self, text: str) -> schema.AgentMessageChunk:
        """Tandem's own words, set apart from the model's."""
        return self._paragraph("\n".join(f"> {one_line(line)}" for line in text.splitlines()))

    def verbatim(self, text: str) -> schema.AgentMessageChunk:
        return self._paragraph(fenced(text))

    def new_call(self, call: str | None = None) -> str:
        """The id for a permission request. If it is for `call`, that call's updates will use it."""
        self._mid_paragraph = False
        id = next(self._ids)
        if call:
            self._awaiting_start[call] = id
        return id

    def _changed_plan(self, state: ChatState) -> Iterator[Update]:
        if state.todos != self._todos:
            self._todos = state.todos
            yield _plan(state)

    def _items(self, changes: Iterable[ItemChange], *, is_live: bool) -> Iterator[Update]:
        for change in self._additions.of(changes):
            match item := change.new:
                case UserItem():
                    self._mid_paragraph = is_live and not item.moment and self._mid_paragraph
                    if not is_live:  # else the client shows what its user has just sent
                        yield from _said(item)
                case TextItem(kind="reasoning"):
                    yield schema.AgentThoughtChunk(
                        session_update="agent_thought_chunk", content=_text(item.text)
                    )
                case TextItem():
                    yield _message(item.text) if change.old else self._paragraph(item.text)
                case ToolItem():
                    yield self._tool_call(change.index, item)
                case EndingItem():
                    yield from self._ending(item, is_live=is_live)
                case _:
                    yield from self._remarks(item)

    def _ending(self, ending: EndingItem, *, is_live: bool) -> Iterator[Update]:
        # The response to the prompt tells of a cancel and of an error.
        is_told = ending.level == "info" or (is_live and ending.reason == "error")
        if ending.text and not is_told:
            yield self.note(ending.text)
        if ending.disk_diff:
            yield self._paragraph(f"{ON_DISK}\n\n{fenced(ending.disk_diff, 'diff')}")

    def _remarks(self, item: Item) -> Iterator[Update]:
        match item:
            case QuestionItem():
                choices = "".join(f"\n- {option}" for option in item.options)
                yield self._paragraph(f"**Question:** {item.text}{choices}")
            case NoticeItem() | DecisionItem():
                yield self.note(item.text)
            case SummaryItem():
                yield self._paragraph(f"*{item.title}:*\n\n{fenced(item.text, 'markdown')}")
            case JobItem():
                yield self.note(f"{item.text}: {brief(item.command)}")
            case AttemptsItem():
                for result in filter(None, (row.result for row in item.rows)):
                    yield self.note(f"Attempt {attempt_line(result)}")
            case _:
                pass

    def _tool_call(self, index: int, call: ToolItem) -> Update:
        self._mid_paragraph = False
        id = self._announced.pop(index, None) or self._awaiting_start.pop(call.call, None)
        whose = f"attempt {call.attempt}: " if call.attempt else ""
        fields: dict[str, Any] = {
            "tool_call_id": id or next(self._ids),
            "title": brief(f"{whose}{call.tool} {call.title}", 200),
            "kind": call.call_kind,
            "locations": [schema.ToolCallLocation(path=path) for path in call.paths],
            "status": _STATUSES[call.status],
        }
        if call.status == "running":
            self._announced[index] = fields["tool_call_id"]
        else:
            output = [content(fenced(call.output))] if call.output else []
            fields["content"] = self.diffs.pop(call.call, None) or output
        if id:
            return schema.ToolCallProgress(session_update="tool_call_update", **fields)
        return schema.ToolCallStart(session_update="tool_call", **fields)

    def _paragraph(self, text: str) -> schema.AgentMessageChunk:
        gap, self._mid_paragraph = "\n\n" if self._mid_paragraph else "", True
        return _message(gap + text)


def content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=_text(text))


def _said(item: UserItem) -> Iterator[Update]:
    images = [
        schema.ImageContentBlock(type="image", mime_type=media_type, data=data)
        for media_type, data in map(split_data_uri, item.images)
    ]
    for block in (_text(item.text), *images):
        yield schema.UserMessageChunk(session_update="user_message_chunk", content=block)


def _plan(state: ChatState) -> Update:
    entries = [schema.PlanEntry(**vars(todo), priority="medium") for todo in state.todos]
    return schema.AgentPlanUpdate(session_update="plan", entries=entries)


def _usage(state: ChatState, window: int) -> Update:
    cost = state.usage.cost
    return schema.UsageUpdate(
        session_update="usage_update",
        used=state.context_tokens,
        size=window,
        cost=None if cost is None else schema.Cost(amount=cost, currency="USD"),
    )


def _message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(text))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


class Outbox:
    """Sends a session's updates to the client in order, without making the sender wait."""

    def __init__(self, client: acp.Client, session_id: str) -> None:
        self._client, self._session_id = client, session_id
        self._sending: asyncio.Task[None] | None = None

    def send(self, *updates: Update) -> None:
        async def send(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            with suppress(ConnectionError):  # the client has gone, and the server is ending
                for update in updates:
                    await self._client.session_update(session_id=self._session_id, update=update)

        if updates:
            self._sending = asyncio.create_task(send(self._sending))

    async def flush(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
