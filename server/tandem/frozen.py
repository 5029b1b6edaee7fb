"""A frozen dataclass that is quick to define.

`@dataclass(frozen=True)` compiles six methods for each class, which for Tandem's classes would be
a fifth of a launch. Here all six are shared.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from inspect import Parameter, Signature
from operator import attrgetter
from typing import Any, ClassVar, dataclass_transform


class _FieldsAsSignature:
    """For `help` and `inspect`, which would otherwise see only the shared `__init__`."""

    def __get__(self, instance: object, kind: type["Frozen"]) -> Signature | None:
        if instance is not None:
            return None
        in_order = sorted(fields(kind), key=lambda each: each.kw_only is True)
        return Signature([*map(_parameter, in_order)])


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """`field`, `replace` and `asdict` work on a subclass, which takes no decorator."""

    __signature__ = _FieldsAsSignature()
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    __match_args__: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, object]]
    _without_default: ClassVar[list[Field[Any]]]
    _compared: ClassVar[Callable[[object], object]]
    _hashed: ClassVar[Callable[[object], object]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would take long to write one
        own = fields(dataclass(cls, init=False, eq=False, repr=False, kw_only=kw_only))
        cls._defaults = {each.name: each.default for each in own}
        cls._without_default = [each for each in own if each.default is MISSING]
        compared = [each for each in own if each.compare]
        cls._compared = _values_of(compared)
        cls._hashed = _values_of([each for each in compared if each.hash is not False])

    def __init__(self, /, *ordered: object, **named: object) -> None:
        kind, values = type(self), self.__dict__
        given = dict(zip(kind.__match_args__, ordered, strict=False), **named)
        values.update(kind._defaults | given)
        if len(given) < len(ordered) + len(named) or len(values) > len(kind._defaults):
            raise TypeError(f"{kind.__name__} got an argument twice, or one that it does not take")
        for each in kind._without_default:
            if each.name not in given:
                if each.default_factory is MISSING:
                    raise TypeError(f"{kind.__name__} needs {each.name!r}")
                values[each.name] = each.default_factory()

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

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


def _parameter(of: Field[Any]) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if of.kw_only else Parameter.POSITIONAL_OR_KEYWORD
    unset = Parameter.empty if of.default_factory is MISSING else ...
    default = unset if of.default is MISSING else of.default
    return Parameter(of.name, kind, default=default, annotation=of.type)


def _values_of(chosen: list[Field[Any]]) -> Callable[[object], object]:
    return attrgetter("__class__", *(each.name for each in chosen))
