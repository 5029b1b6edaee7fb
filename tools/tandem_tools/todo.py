"""Todo: the model's plan, which the user sees and compaction keeps."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal

from pydantic import AliasChoices, Field, model_validator

from .contract import Arguments, Context, Effect, Result, Tool, Traits, View

Keep = Callable[[list[dict[str, str]]], Awaitable[None]]


class Item(Arguments):
    content: str = Field(
        max_length=300, validation_alias=AliasChoices("content", "text", "title", "step")
    )
    status: Literal["pending", "in_progress", "completed"] = "pending"

    @model_validator(mode="before")
    @classmethod
    def _from_plain_text(cls, value: Any) -> Any:
        return {"content": value} if isinstance(value, str) else value


class TodoArguments(Arguments):
    items: list[Item] = Field(max_length=30)


class Todo(Tool[TodoArguments]):
    """It has 30 items at most, which compaction keeps."""

    name = "Todo"
    description = "Replace your to-do list, which the user sees. For work of several steps."
    arguments = TodoArguments
    argument_aliases = {"todos": "items", "plan": "items"}
    traits = Traits(housekeeping=True, for_children=False)

    def __init__(self, keep: Keep) -> None:
        self._keep = keep

    def title(self, args: TodoArguments) -> str:
        done = sum(item.status == "completed" for item in args.items)
        return f"{done} of {len(args.items)} done"

    def effects(self, args: TodoArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: TodoArguments, context: Context) -> Result:
        await self._keep([item.model_dump() for item in args.items])
        return Result(f"Noted: {self.title(args)}.")
