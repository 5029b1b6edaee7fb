"""What is known about a model before it is asked."""

import re
from dataclasses import field

from tandem.frozen import Frozen

from ..providers import is_claude, is_openai_model
from .json_values import Json

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
"""The providers' words for how much to reason, in rising order."""
_ADVISED_XHIGH = re.compile(r"claude-(opus-4[-.][78]|(sonnet|fable)-5(?![-.]\d\b))")


class ModelInfo(Frozen):
    provider: str
    name: str
    """As the provider knows it."""
    listed: bool = False
    """litellm's list has it. If not, most of the following is unknown."""
    window: int | None = None
    most_output: int | None = None
    enforces_schemas: bool = False
    """It can hold an answer to a schema while tools are on offer."""
    sees: bool = True
    caches: bool = False
    efforts: tuple[str, ...] = ()
    """Those of `EFFORTS` that it takes. Empty unless it is known to reason."""
    adaptive_thinking: bool = False
    """A Claude model that takes an effort, where older ones take a number of tokens."""
    between_tools: bool = False
    """A Claude model whose thinking is turned off by the type `between_tools`."""
    prices: Json = field(default_factory=Json, compare=False)

    @property
    def thinks_by_budget(self) -> bool:
        return is_claude(self.name) and not self.adaptive_thinking

    @property
    def advised_effort(self) -> str:
        """For coding. It need not be one that the model takes."""
        if is_openai_model(self.name):
            return "medium"
        return "xhigh" if _ADVISED_XHIGH.search(self.name) else "high"

    @property
    def levels(self) -> tuple[str, ...]:
        """The values of the `reasoning` setting that differ for this model."""
        if not self.efforts:
            return ()
        takes = {
            "auto": True,
            "off": "none" in self.efforts or self.between_tools,
            **{level: level in self.efforts for level in ("low", "medium", "high")},
            "max": self.efforts[-1] in ("xhigh", "max") or self.thinks_by_budget,
        }
        return tuple(level for level, taken in takes.items() if taken)
