"""A run's extension points. Verification, hooks and structured output all attach here."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from tandem_tools.contract import Result

from .messages import Reply, Request
from .ports import Ending, Proposal

CallModel = Callable[[Request], Awaitable[Reply]]
CallTool = Callable[[], Awaitable[Result]]


class Middleware:
    """Override what you need. Raise `Stop` to end the run; any other exception fails it."""

    async def before_run(self, prompt: str) -> str:
        """Returns the prompt that the model gets."""
        return prompt

    async def before_model(self, request: Request) -> Request:
        return request

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        return await proceed(request)

    async def after_model(self, reply: Reply) -> Reply:
        return reply

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        """Wraps a call that has been authorized. An exception here fails that call alone."""
        return await proceed()

    async def on_answer(self, answer: str) -> str | None:
        """Return an objection to send the model back to work, or None to let it finish."""
        return None

    async def after_run(self, ending: Ending) -> Ending:
        return ending


class Chain(Middleware):
    """Several middlewares as one. The first is outermost."""

    def __init__(self, links: Sequence[Middleware]) -> None:
        self._links = tuple(links)

    async def before_run(self, prompt: str) -> str:
        for link in self._links:
            prompt = await link.before_run(prompt)
        return prompt

    async def before_model(self, request: Request) -> Request:
        for link in self._links:
            request = await link.before_model(request)
        return request

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        for link in reversed(self._links):
            proceed = partial(link.around_model, proceed=proceed)
        return await proceed(request)

    async def after_model(self, reply: Reply) -> Reply:
        for link in reversed(self._links):
            reply = await link.after_model(reply)
        return reply

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        for link in reversed(self._links):
            proceed = partial(link.around_tool, call, proceed)
        return await proceed()

    async def on_answer(self, answer: str) -> str | None:
        for link in self._links:
            if objection := await link.on_answer(answer):
                return objection
        return None

    async def after_run(self, ending: Ending) -> Ending:
        for link in reversed(self._links):
            ending = await link.after_run(ending)
        return ending


class ChildChain(Chain):
    """A child run's answer goes to its parent, so the checks on a final answer leave it alone."""

    async def on_answer(self, answer: str) -> str | None:
        return None
