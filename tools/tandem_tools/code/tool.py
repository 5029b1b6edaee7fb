"""Code: restricted Python in which the other tools are functions."""

from collections.abc import Sequence

from ..contract import Arguments, Context, Effect, Nests, Result, Tool, Traits, View
from ..lazy_import import preload


class CodeArguments(Arguments):
    source: str


class Code(Tool[CodeArguments]):
    """A script gets 256 MB, and may print 50 KB. A step of only Code calls does not count against
    `limits.steps`.
    """

    name = "Code"
    description = (
        "Run restricted Python to batch or filter tool calls; returns what it prints. Other tools"
        " are plain functions that return their text as str (Read: without line numbers) or raise"
        " RuntimeError. No other I/O; few imports (re, json). At most 50 calls, 300 s."
    )
    arguments = CodeArguments
    argument_aliases = {"code": "source"}
    traits = Traits(own_timeout=True, free_step=True, for_programs=False)

    def effects(self, args: CodeArguments, view: View) -> Sequence[Effect]:
        return [Nests()]

    async def run(self, args: CodeArguments, context: Context) -> Result:
        await preload("tandem_tools.code.interpreter")
        from .interpreter import Script

        return await Script(context).run(args.source)
