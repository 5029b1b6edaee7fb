"""Delegate: hand part of the task to a child run."""

from collections.abc import Sequence

from pydantic import Field

from .contract import Arguments, Context, Delegates, Effect, Result, Tool, Traits, View


class DelegateArguments(Arguments):
    prompt: str = Field(pattern=r"\S")


class Delegate(Tool[DelegateArguments]):
    name = "Delegate"
    description = (
        "Hand a self-contained task to a helper that shares your stage but sees only this prompt. "
        "Returns its answer. Up to 3 run at once; give them different files."
    )
    arguments = DelegateArguments
    traits = Traits(own_timeout=True, for_children=False, for_programs=False, per_step=3)

    def effects(self, args: DelegateArguments, view: View) -> Sequence[Effect]:
        return [Delegates()]

    async def run(self, args: DelegateArguments, context: Context) -> Result:
        return await context.delegate(args.prompt)
