"""What the user's settings say about models."""

import os
from collections.abc import Mapping
from dataclasses import field, replace
from typing import Literal

from tandem.frozen import Frozen

from .formats.query import Level
from .providers import missing_key, provider_of
from .routes import Api


class ModelOptions(Frozen):
    model: str
    api_base: str | None = None
    api: Api = "auto"
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False, hash=False)
    key_command: str | None = field(default=None, repr=False)
    fallback_models: tuple[str, ...] = ()
    context_window: int | None = None
    reasoning: Level = "auto"
    max_output_tokens: int | None = None
    tool_calling: Literal["auto", "native", "json", "plan"] = "auto"
    cache_key: str = ""
    """The same for all requests of a chat, so that they reach the same prompt cache."""
    stall_seconds: float = 120
    retry_seconds: tuple[float, ...] = (0.5, 2, 4, 8)
    """About how long to wait before each retry, unless the provider says."""

    @property
    def missing_key(self) -> str | None:
        """The variable to set, if it is surely needed and absent."""
        has_other_means = self.key_command or self.headers
        return None if has_other_means else missing_key(self.model, self.api_base, os.environ)

    def for_fallback(self, model: str) -> "ModelOptions":
        """Only a model of the same provider shares the server and its credentials."""
        shared = replace(self, model=model, context_window=None)
        if provider_of(model) == provider_of(self.model):
            return shared
        api = "litellm" if self.api == "litellm" else "auto"
        return replace(shared, api_base=None, api=api, headers={}, key_command=None)
