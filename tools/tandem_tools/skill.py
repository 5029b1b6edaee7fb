"""Skill: instructions that are loaded only when they are needed."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from .contract import Arguments, Call, Context, Effect, Nests, Result, Tool, ToolError, Traits, View

Load = Callable[[str, Call], Awaitable[Result]]
"""Gives a skill's text for some arguments. What the skill runs or reads goes through `Call`."""


class SkillArguments(Arguments):
    name: str
    args: str = ""


class Skill(Tool[SkillArguments]):
    """Offered if there are skills."""

    name = "Skill"
    description = "Load the instructions of one of the listed skills."
    arguments = SkillArguments
    argument_aliases = {"skill": "name"}
    traits = Traits(own_timeout=True)

    def __init__(self, skills: Mapping[str, Load]) -> None:
        self._skills = skills

    def effects(self, args: SkillArguments, view: View) -> Sequence[Effect]:
        return [Nests()]

    async def run(self, args: SkillArguments, context: Context) -> Result:
        if args.name not in self._skills:
            names = ", ".join(self._skills)
            raise ToolError(f"There is no skill {args.name}. The skills are: {names}.")
        loaded = await self._skills[args.name](args.args, context.call)
        result = replace(loaded, keeps=f"the skill {args.name}")
        if context.room is not None and len(result.text.encode(errors="replace")) > context.room:
            return result.noting("This skill is long. Read its SKILL.md for the rest.")
        return result
