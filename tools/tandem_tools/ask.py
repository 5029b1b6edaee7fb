"""Ask: put a question to the user."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import Field

from .contract import Arguments, Context, Effect, Result, Tool, Traits, View


class Asker(Protocol):
    async def ask(self, text: str, *, wait: bool) -> Result: ...


class AskArguments(Arguments):
    question: str = Field(min_length=1, max_length=2000)
    wait: bool = True


class Ask(Tool[AskArguments]):
    name = "Ask"
    description = (
        "Ask the user something that only they can know. With wait=false you go on working, "
        "and the answer arrives later."
    )
    arguments = AskArguments
    traits = Traits(own_timeout=True, asks_user=True, for_children=False)

    def __init__(self, asker: Asker) -> None:
        self._asker = asker

    def effects(self, args: AskArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: AskArguments, context: Context) -> Result:
        return await self._asker.ask(args.question, wait=args.wait)
