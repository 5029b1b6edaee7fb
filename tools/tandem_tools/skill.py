"""Skill: instructions that are loaded only when they are needed."""

from collections.abc import Mapping, Sequence

from .contract import Arguments, Context, Effect, Result, Tool, ToolError, View


class SkillArguments(Arguments):
    name: str


class Skill(Tool[SkillArguments]):
    name = "Skill"
    description = "Load the instructions of one of the listed skills."
    arguments = SkillArguments

    def __init__(self, bodies: Mapping[str, str]) -> None:
        self._bodies = bodies

    def effects(self, args: SkillArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: SkillArguments, context: Context) -> Result:
        if args.name not in self._bodies:
            names = ", ".join(self._bodies)
            raise ToolError(f"There is no skill {args.name}. The skills are: {names}.")
        return Result(self._bodies[args.name])
