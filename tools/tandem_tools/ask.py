"""Ask: put a question to the user."""

from collections.abc import Sequence
from typing import Annotated, Any, Protocol, cast

from pydantic import BeforeValidator, Field

from .contract import Arguments, Context, Effect, Json, Result, Tool, Traits, View


class Asker(Protocol):
    async def ask(self, text: str, *, wait: bool, options: Sequence[str] = ()) -> Result: ...


def _as_text(option: Any) -> Any:
    match option:
        case {"label": str(label), "description": str(description)} if description:
            return f"{label}: {description}"
        case {"label": str(label)}:
            return label
        case _:
            return option


Option = Annotated[str, Field(pattern=r"\S", max_length=300), BeforeValidator(_as_text)]


class AskArguments(Arguments):
    question: str = Field(min_length=1, max_length=2000)
    options: list[Option] = Field(default=[], max_length=8)
    wait: bool = True


class Ask(Tool[AskArguments]):
    """Up to 8 options are shown. An answer counts for that question, with those options, in that
    run.
    """

    name = "Ask"
    description = (
        "Ask the user something that only they can know; options are shown as choices. "
        "With wait=false you go on working, and the answer arrives later."
    )
    arguments = AskArguments
    argument_aliases = {"choices": "options"}
    inert_arguments = ("header", "id")
    traits = Traits(own_timeout=True, asks_user=True, for_children=False)

    def __init__(self, asker: Asker) -> None:
        self._asker = asker

    def adapt(self, arguments: Json) -> Json:
        """Claude Code and Codex send a list of questions."""
        match arguments:
            case {"questions": [{"question": str()} as only]} if not arguments.get("question"):
                given = {name: value for name, value in arguments.items() if name != "questions"}
                arguments = given | cast(Json, only)
            case _:
                pass
        if arguments.get("multiSelect") is False:
            arguments = arguments | {"multiSelect": None}
        return super().adapt(arguments)

    def effects(self, args: AskArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: AskArguments, context: Context) -> Result:
        return await self._asker.ask(args.question, wait=args.wait, options=args.options)
