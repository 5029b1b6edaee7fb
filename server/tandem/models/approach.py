"""How a model is asked, as far as its refusals have changed that."""

from dataclasses import field

from tandem.frozen import Frozen

from .formats.query import Level, Option
from .json_tool_calls import Style


class Approach(Frozen):
    style: Style | None
    """None while it calls tools natively."""
    reasoning: Level
    omitted: frozenset[Option] = frozenset()
    moved_to_responses: bool = False
    told: frozenset[str] = field(default=frozenset[str](), compare=False)
    """The notices that the user has had about this model."""
