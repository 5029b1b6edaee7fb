"""Calling tools without the loop."""

from pydantic import ValidationError

from tandem_tools.contract import Result, ToolError


class PlainContext:
    """Validates and runs calls. It allows every effect but those in `refused`, and lists them."""

    room = None

    def __init__(self, *tools, view=None, refused=()):
        self.callable_tools = tools
        self.view = view
        self.refused = refused
        self.judged = []

    async def call(self, name, arguments):
        [tool] = [tool for tool in self.callable_tools if tool.name == name]
        try:
            args = tool.arguments.model_validate(arguments)
            for effect in tool.effects(args, self.view):
                await self.require(effect)
            return await tool.run(args, self)
        except (ToolError, ValidationError) as error:
            return Result(str(error), ok=False)

    async def require(self, effect):
        self.judged.append(effect)
        if effect in self.refused:
            raise ToolError(f"Denied: {effect}")
