"""One run of the Code tool, in a Monty worker process that can reach nothing but the tools."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from pydantic_core import to_jsonable_python
from pydantic_monty import (
    AsyncFunctionSnapshot,
    AsyncMonty,
    AsyncSnapshot,
    ExternalResult,
    MontyComplete,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from ..contract import Context, Json, Result, Tool, clip

SECONDS = 300.0
MAX_CALLS = 50
MAX_OUTPUT_BYTES = 50_000
MAX_MEMORY_BYTES = 256_000_000
REPORT_BYTES = 4_000


class _TooManyCalls(Exception):
    """Ends the script, which cannot catch it."""


class Script:
    def __init__(self, context: Context) -> None:
        self._context = context
        # A hyphen is fine in a tool's name, but not in a function's.
        tools = context.callable_tools
        self._tools = {tool.name.replace("-", "_"): tool for tool in tools}
        self._tools |= {tool.name: tool for tool in tools}
        self._calls = 0
        self._output = bytearray()
        self._notes: list[str] = []
        self._loop = asyncio.get_running_loop()
        self._clock = asyncio.timeout(SECONDS)

    async def run(self, source: str) -> Result:
        failure = await self._attempt(source)
        if self._flooded:
            failure = f"Stopped: a script may print at most {MAX_OUTPUT_BYTES:,} bytes."
        printed = self._output[:MAX_OUTPUT_BYTES].decode(errors="ignore").rstrip("\n")
        text = "\n".join(filter(None, (printed, clip(failure, REPORT_BYTES))))
        notes = clip("\n".join(dict.fromkeys(self._notes)), REPORT_BYTES)
        return Result(text or "The script printed nothing.", ok=not failure).noting(notes)

    async def _attempt(self, source: str) -> str:
        """Returns what went wrong, if anything. What `Context.call` raises passes through."""
        try:
            async with self._clock:
                await self._interpret(source)
        except TimeoutError:
            if not self._clock.expired():
                raise
            return f"Stopped: a script may take at most {SECONDS:g} s."
        except _TooManyCalls:
            return f"Stopped: a script may make at most {MAX_CALLS} tool calls."
        except (MontyRuntimeError, MontySyntaxError) as error:
            return error.display()
        except MontyError as error:
            return f"The interpreter failed: {error}"
        return ""

    async def _interpret(self, source: str) -> None:
        limits = ResourceLimits(max_memory=MAX_MEMORY_BYTES, max_suspensions=10_000)
        async with AsyncMonty(max_processes=1) as pool, pool.checkout(limits=limits) as session:
            snapshot = await session.feed_start(
                f"{source}\nNone",  # A last expression's value, of any size, would be sent here.
                external_lookup={name: _placeholder(name) for name in self._tools},
                print_callback=self._print,
            )
            while not (isinstance(snapshot, MontyComplete) or self._flooded):
                if isinstance(snapshot, AsyncFunctionSnapshot):
                    snapshot = await self._answer(snapshot)
                else:
                    snapshot = await snapshot.resume_auto()

    @property
    def _flooded(self) -> bool:
        return len(self._output) > MAX_OUTPUT_BYTES

    def _print(self, stream: str, text: str) -> None:
        """Monty may call this from another thread, and would go on even if it raised."""
        if not self._flooded:
            self._output += text[: MAX_OUTPUT_BYTES + 1].encode(errors="replace")
            if self._flooded:
                self._loop.call_soon_threadsafe(self._interrupt)

    def _interrupt(self) -> None:
        with suppress(RuntimeError):  # The script has ended already.
            self._clock.reschedule(self._loop.time())

    async def _answer(self, call: AsyncFunctionSnapshot) -> AsyncSnapshot:
        name = str(call.function_name)
        if call.is_os_function and name == "system.sleep":
            await asyncio.sleep(call.args[0])
            return await call.resume({"return_value": None})
        if call.is_os_function or name not in self._tools:
            return await call.resume_auto()  # With no mount and no handler, this refuses.
        return await call.resume(await self._call(self._tools[name], call.args, call.kwargs))

    async def _call(self, tool: Tool[Any], args: tuple[Any, ...], kwargs: Json) -> ExternalResult:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise _TooManyCalls
        try:
            arguments = _bind(tool, args, kwargs)
        except ValueError as error:
            return {"exception": TypeError(f"{tool.name}(): {error}")}
        result = await self._context.call(tool.name, arguments)
        if not result.ok:
            return {"exception": RuntimeError("\n".join((result.text, *result.notes)))}
        self._notes += (f"{tool.name}: {note}" for note in result.notes)
        return {"return_value": await self._value_of(result)}

    async def _value_of(self, result: Result) -> str:
        excerpt = result.faithful_excerpt
        if excerpt is None:
            return result.text
        text = "".join(f"{excerpt.lines[index]}\n" for index in excerpt.window)
        if excerpt.window.stop < len(excerpt.lines):
            return text
        # A script that writes the text back must not add a final line end.
        whole = await self._context.view.read(excerpt.path)
        return text if whole.endswith("\n") else text.removesuffix("\n")


def _bind(tool: Tool[Any], args: tuple[Any, ...], kwargs: Json) -> Json:
    """Positional arguments follow the order of the schema."""
    names: list[str] = list(tool.schema().get("properties", ()))
    if len(args) > len(names):
        raise ValueError(f"too many arguments; it takes ({', '.join(names)})")
    positional = dict(zip(names, args, strict=False))
    if repeated := positional.keys() & kwargs.keys():
        raise ValueError(f"two values for {min(repeated)}")
    return to_jsonable_python(positional | kwargs, fallback=_path_name)


def _path_name(value: object) -> str:
    if not isinstance(value, PurePath):
        raise ValueError("arguments must be plain data")
    return str(value)


def _placeholder(name: str) -> Callable[[], None]:
    """Lets a script hold a tool as a value. Monty reports a call of it by this name."""

    def function() -> None: ...

    function.__name__ = name
    return function
