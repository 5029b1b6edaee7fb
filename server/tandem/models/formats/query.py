"""One request to a provider, apart from its messages."""

from enum import Enum
from typing import Literal

from tandem.core.messages import ToolSpec
from tandem.frozen import Frozen

from ..routes import Route
from .json_values import Json
from .model_info import EFFORTS, ModelInfo
from .strict_schema import strict_output

Level = Literal["auto", "off", "low", "medium", "high", "max"]

_USUAL_OUTPUT_TOKENS = 64_000
CAUTIOUS_OUTPUT_TOKENS = 8_192
"""For a model whose limit is not known. A server refuses a limit that is too high."""


class Option(Enum):
    """A part of a request that is left out once the provider refuses it, in words for the user."""

    EARLIER_REASONING = "its reasoning so far"
    REASONING_REPLAY = "its own reasoning in the history"
    REASONING_SUMMARY = "a request for reasoning summaries"
    REASONING = "a reasoning level"
    IMAGES = "images"
    SCHEMAS = "enforced schemas"
    CACHING = "prompt caching"
    STORE = "`store: false`"
    STREAM_USAGE = "a request for token counts"
    EAGER_ARGUMENTS = "streamed tool arguments"
    LARGE_OUTPUT = "the usual room for output"
    OUTPUT_LIMIT = "a limit on output"


class Query(Frozen):
    model: str
    """As the user wrote it."""
    info: ModelInfo
    route: Route
    tools: tuple[ToolSpec, ...] = ()
    output_schema: Json | None = None
    """What the answer must fit. Sent only to providers that can enforce it beside tools."""
    reply_schema: Json | None = None
    """What this very reply must fit."""
    reasoning: Level = "auto"
    max_output_tokens: int | None = None
    cache_key: str = ""
    omitted: frozenset[Option] = frozenset()

    def allows(self, option: Option) -> bool:
        return option not in self.omitted

    @property
    def strict(self) -> bool:
        return self.allows(Option.SCHEMAS) and self.info.enforces_schemas

    @property
    def effort(self) -> str | None:
        """The nearest that the model takes to the user's level. None: do not mention reasoning."""
        info = self.info
        if not self.allows(Option.REASONING):
            return None
        if not info.efforts:
            if info.listed or self.reasoning == "auto":
                return None
            # Nothing is known of this model: trust the user, in words that most servers take.
            return {"off": "none", "max": "high"}.get(self.reasoning, self.reasoning)
        if self.reasoning == "off":
            has_switch = info.between_tools and self.route.format == "messages"
            return "none" if has_switch else info.efforts[0]
        wanted = EFFORTS.index(info.advised_effort if self.reasoning == "auto" else self.reasoning)
        on = [effort for effort in info.efforts if effort != "none"] or info.efforts
        return min(reversed(on), key=lambda effort: abs(EFFORTS.index(effort) - wanted))

    def response_schema(self) -> tuple[Json, bool] | None:
        """The schema to send in OpenAI's formats, if any, and whether it is strict."""
        if self.reply_schema is not None and self.allows(Option.SCHEMAS):
            return self.reply_schema, False
        if self.strict and self.output_schema and self.output_schema.get("type") == "object":
            strict = strict_output(self.output_schema)
            return strict or self.output_schema, strict is not None
        return None

    def output_limit(self, allowance: int) -> int | None:
        """In tokens. None if the server's own default is the best guess."""
        most = self.info.most_output
        if not self.allows(Option.OUTPUT_LIMIT):
            return None
        if not self.allows(Option.LARGE_OUTPUT):
            return min(CAUTIOUS_OUTPUT_TOKENS, self.max_output_tokens or CAUTIOUS_OUTPUT_TOKENS)
        if self.max_output_tokens:
            return min(self.max_output_tokens, most or self.max_output_tokens)
        if most:
            return min(_USUAL_OUTPUT_TOKENS * allowance, most)
        if allowance == 1:
            return None
        return (_USUAL_OUTPUT_TOKENS if self.info.listed else CAUTIOUS_OUTPUT_TOKENS) * allowance
