"""A frozen dataclass that is quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, which for Tandem's classes would be
a sixth of a launch. Here only `__init__` is compiled, and the other five are shared.
"""

from collections.abc import Callable
from dataclasses import Field, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """`field`, `replace` and `asdict` work on a subclass, which takes no decorator."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _compared: ClassVar[Callable[[object], object]]
    _hashed: ClassVar[Callable[[object], object]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would take long to write one
        own = fields(dataclass(cls, eq=False, repr=False, kw_only=kw_only))
        compared = [each for each in own if each.compare]
        cls._compared = _values_of(compared)
        cls._hashed = _values_of([each for each in compared if each.hash is not False])

    def __setattr__(self, name: str, value: object) -> None:
        """`__init__` sets each field once."""
        if name in self.__dict__ or name not in self.__dataclass_fields__:
            raise FrozenInstanceError(f"cannot assign to field {name!r}")
        self.__dict__[name] = value

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        values = type(self)._compared
        return values(self) == values(other)

    def __hash__(self) -> int:
        return hash(type(self)._hashed(self))

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"


def _values_of(chosen: list[Field[Any]]) -> Callable[[object], object]:
    return attrgetter("__class__", *(each.name for each in chosen))
