"""What is known about a model before it is asked."""

from dataclasses import dataclass

_USUAL_OUTPUT_TOKENS = 16_384
_CAUTIOUS_OUTPUT_TOKENS = 8_192


@dataclass(frozen=True)
class ModelInfo:
    provider: str
    window: int | None = None
    most_output: int | None = None
    enforces_schemas: bool = False
    """It can hold an answer to a schema while tools are on offer."""

    def output_tokens(self, allowance: int) -> int:
        if self.most_output is None:
            return _CAUTIOUS_OUTPUT_TOKENS * allowance
        return min(_USUAL_OUTPUT_TOKENS * allowance, self.most_output)
