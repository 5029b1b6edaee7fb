"""The base class of tools, and what a running call may ask of the loop."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, Generic, Protocol, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from .compact_schema import compact_schema
from .effects import Effect
from .results import Result
from .view import View

Json = dict[str, Any]
Call = Callable[[str, Json], Awaitable[Result]]
"""Calls a tool through the gate, as `Context.call` does."""


def _tidy_path(name: str) -> str:
    if not name or "\0" in name:
        raise ValueError("a path cannot be empty or hold a NUL")
    return str(PurePath(name))


PathName = Annotated[str, AfterValidator(_tidy_path)]
"""A path as the model spells it. `./a` becomes `a`, so that equal calls compare equal."""


PATH_ALIASES = {"path": "file_path", "filePath": "file_path", "filename": "file_path"}


class Arguments(BaseModel):
    """The base of a tool's arguments. The model is told of any that it invents."""

    model_config = ConfigDict(frozen=True, defer_build=True)


@dataclass(frozen=True)
class Traits:
    """How the loop treats a tool, so that it never needs to know a tool's name."""

    own_timeout: bool = False
    """It limits its own time, so `limits.tool_seconds` does not apply."""
    housekeeping: bool = False
    """It only keeps notes, so text in the same reply may be the run's answer."""
    free_step: bool = False
    """A step with only such calls does not count against `limits.steps`."""
    asks_user: bool = False
    """It puts a question, its `title`, to the user. A parked run's summary may still use it."""
    for_children: bool = True
    """Child runs are offered it too."""
    for_programs: bool = True
    """Other tools may call it, through `Context.call`."""
    per_step: int | None = None
    """How many calls of it one step may make."""
    listed: bool = True
    """Its schema is sent with each request. One that is not listed can still be called."""
    reaches_unlisted: bool = False
    """It is offered wherever an unlisted tool is, since the model uses those through it."""
    only_stages: bool = False
    """It does nothing but change the view, so it is tried on a copy to show an approval's diff."""
    free_text: bool = False
    """Its one argument is the text `input`, which some models can write without JSON's escapes."""


@dataclass(frozen=True)
class Role:
    """What sets a named agent apart from other child runs."""

    instructions: str
    may_use: Callable[[str], bool]
    """Given a tool's name."""


class Seen(Protocol):
    """Which files the caller knows in full."""

    def knows(self, path: Path, text: str) -> bool:
        """Whether the caller has been shown all of `text`, or wrote it."""
        ...

    def wrote(self, path: Path, text: str) -> None:
        """Note that the caller knows `text` because it made it."""
        ...

    def edited(self, path: Path, before: str, after: str) -> None:
        """Note that the caller changed a part. It knows `after` if it knew `before`."""
        ...


class Context(Protocol):
    """The surroundings of one running call."""

    @property
    def view(self) -> View: ...

    @property
    def seen(self) -> Seen: ...

    @property
    def room(self) -> int | None:
        """The bytes that a result may take. None when a program, not a model, is calling."""
        ...

    @property
    def callable_tools(self) -> Sequence["Tool[Any]"]:
        """The tools that `call` reaches."""
        ...

    async def call(self, tool: str, arguments: Json) -> Result:
        """Call another tool through the gate. The result is whole, and not for the model."""
        ...

    async def call_all(self, calls: Sequence[tuple[str, Json]]) -> list[Result]:
        """Make calls in the caller's name, in order, once all of them are allowed.

        Raises `ToolError` for the first that is denied or fails.
        """
        ...

    async def delegate(self, prompt: str, role: Role | None = None) -> Result:
        """Run a child on the same view, rules and budget."""
        ...

    async def require(self, effect: Effect) -> None:
        """Get permission for an effect discovered while running, or raise `ToolError`."""
        ...


A = TypeVar("A", bound=BaseModel)


class Tool(ABC, Generic[A]):
    name: str
    description: str
    """Sent with every request, so keep it short."""
    arguments: type[A]
    traits: Traits = Traits()
    argument_aliases: Mapping[str, str] = {}
    """Other agents' names for its arguments."""
    inert_arguments: Collection[str] = ("description", "explanation", "justification")
    """Arguments that it does not take, and that would change nothing, so no note names them."""

    def adapt(self, arguments: Json) -> Json:
        """Arguments in another agent's form as this tool's own, which rules and hooks then see."""
        adapted = dict(arguments)
        for alias, name in self.argument_aliases.items():
            if alias in adapted and adapted.get(name) is None:
                adapted[name] = adapted.pop(alias)
        return adapted

    def schema(self) -> Json:
        """The JSON Schema that the model is shown."""
        return compact_schema(self.arguments)

    def title(self, args: A) -> str:
        """What the call is about, for progress lines. By default, its first argument."""
        return str(next(iter(args.model_dump().values()), ""))

    @abstractmethod
    def effects(self, args: A, view: View) -> Sequence[Effect]:
        """All that the call would do. It is asked again just before the call runs."""

    @abstractmethod
    async def run(self, args: A, context: Context) -> Result:
        """Do it. Raise `ToolError` for a failure that the model can act on."""
