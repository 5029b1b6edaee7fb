"""A request in the format of Chat Completions. litellm takes it too, and translates it."""

import re
from collections.abc import Iterator, Sequence

from tandem.core.messages import Assistant, Call, Image, ToolOutput, ToolSpec

from ..providers import is_claude, is_openai_model
from .assembly import Assembly
from .chat_reply import SIGNED_FIELDS, ChatAssembly
from .claude_thinking import thinking_settings
from .encoded_conversation import Conversation, data_url, result_text, short_id
from .json_values import Json, as_list, as_object, as_text
from .query import CAUTIOUS_OUTPUT_TOKENS, Option, Query
from .strict_schema import strict_arguments

_CACHE = {"cache_control": {"type": "ephemeral"}}
_CLAUDE_CLOUDS = ("bedrock", "vertex_ai", "azure_ai")
_OPENAI_HOSTS = ("openai", "azure", "chatgpt")
_BOUND_TO_HISTORY = ("reasoning_details", *SIGNED_FIELDS)


class ChatConversation(Conversation):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        info, route = query.info, query.route
        # litellm knows each provider's dialect itself.
        self._dialect = "litellm" if route.via_litellm else info.provider
        self._is_openai = (info.provider == "openai" and route.is_providers_own) or (
            info.provider in _OPENAI_HOSTS and info.listed and is_openai_model(info.name)
        )
        self._tools = [_tool(tool, query.strict) for tool in query.tools]
        if is_claude(info.name):
            self._depends_on(self._tools)

    def new_assembly(self) -> Assembly:
        return ChatAssembly()

    def headers(self) -> dict[str, str]:
        query = self.query
        routes_by_header = query.info.provider == "xai" and query.cache_key
        return {"x-grok-conv-id": query.cache_key} if routes_by_header else {}

    def _settings(self, output_limit: int | None) -> Json:
        query, settings = self.query, self._reasoning(output_limit) | self._response_format()
        if query.tools:
            settings["tools"] = self._tools
        if output_limit:
            settings["max_completion_tokens" if self._is_openai else "max_tokens"] = output_limit
        if query.allows(Option.STREAM_USAGE) and self._dialect != "mistral":
            settings["stream_options"] = {"include_usage": True}
        if self._is_openai and query.allows(Option.STORE):
            settings["store"] = False
        takes_cache_key = self._is_openai or self._dialect in ("mistral", "openrouter")
        if takes_cache_key and query.cache_key and query.allows(Option.CACHING):
            settings["prompt_cache_key"] = query.cache_key
        return settings

    def _reasoning(self, output_limit: int | None) -> Json:
        effort, auto = self.query.effort, self.query.reasoning == "auto"
        if effort is None:
            return {}
        match self._dialect:
            case "litellm":
                return self._reasoning_for_litellm(effort, output_limit)
            case "openrouter":
                return {"reasoning": {"effort": "xhigh" if effort == "max" else effort}}
            case "deepseek" if effort == "none":
                return {"thinking": {"type": "disabled"}}
            case "deepseek":
                return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
            case "xai" | "groq" | "cerebras" if auto:
                return {}  # their models reason unasked, and not all of them take a level
            case _:
                return {"reasoning_effort": effort}

    def _reasoning_for_litellm(self, effort: str, output_limit: int | None) -> Json:
        query, info = self.query, self.query.info
        takes_thinking = is_claude(info.name) and info.provider in _CLAUDE_CLOUDS
        if takes_thinking and (info.thinks_by_budget or effort == "none"):
            # For a level, litellm gives a small budget; and for "none", the model's default.
            return thinking_settings(query, output_limit or CAUTIOUS_OUTPUT_TOKENS)
        settings: Json = {"reasoning_effort": effort}
        if self._is_openai and effort != "none" and query.allows(Option.REASONING_SUMMARY):
            # This also makes litellm speak Responses, in which reasoning is carried over.
            settings["reasoning_effort"] = {"effort": effort, "summary": "auto"}
            if info.name.startswith("gpt-"):  # litellm keeps the o-series on Chat Completions
                settings["include"] = ["reasoning.encrypted_content"]
        if query.reasoning != "auto":  # the user's choice must not be dropped in silence
            settings["allowed_openai_params"] = ["reasoning_effort"]
        return settings

    def _response_format(self) -> Json:
        if (wanted := self.query.response_schema()) is None:
            return {}
        described = {"name": "reply", "schema": wanted[0], "strict": wanted[1]}
        return {"response_format": {"type": "json_schema", "json_schema": described}}

    def _system(self, text: str) -> list[Json]:
        return [{"role": "system", "content": text}]

    def _user(self, text: str, images: Sequence[Image]) -> list[Json]:
        follows_result = bool(self._items) and self._items[-1]["role"] == "tool"
        return [*(self._after_results() if follows_result else []), _user(text, images)]

    def _results(self, results: Sequence[ToolOutput]) -> list[Json]:
        items: list[Json] = [
            {"role": "tool", "tool_call_id": self._id(each.call), "content": result_text(each)}
            for each in results
        ]
        if images := [image for each in results for image in each.images]:
            # A result can hold only text here.
            items += [*self._after_results(), _user("The images of those results:", images)]
        return items

    def _after_results(self) -> list[Json]:
        """Mistral refuses a user's message that follows a result."""
        is_mistral = self.query.info.provider == "mistral"
        return [{"role": "assistant", "content": "Noted."}] if is_mistral else []

    def _assistant(self, message: Assistant, own: Json, unchanged: bool) -> list[Json]:
        fields = as_object(own.get("fields"))
        # Gemini's signatures belong to a call and not to the history, and it insists on them.
        if not unchanged and "gemini" not in self.query.info.name:
            fields = {name: part for name, part in fields.items() if name not in _BOUND_TO_HISTORY}
        text = as_text(own.get("tagged")) + message.text
        sent: Json = {"role": "assistant", "content": text if text.strip() else None, **fields}
        if thinking := as_text(own.get("thinking")):  # Mistral's form
            sent["content"] = [{"type": "thinking", "thinking": _parts(thinking)}, *_parts(text)]
        if self._dialect == "deepseek" and self.query.effort not in (None, "none"):
            sent.setdefault("reasoning_content", "")  # it wants this on every reply
        if message.calls:
            extras = iter(as_list(own.get("calls")))
            sent["tool_calls"] = [
                self._call(call) | as_object(next(extras, None)) for call in message.calls
            ]
        return [sent]

    def _call(self, call: Call) -> Json:
        function = {"name": call.tool, "arguments": call.arguments}
        return {"id": self._id(call.id), "type": "function", "function": function}

    def _id(self, id: str) -> str:
        """Another model may have made it, in a form that this provider refuses."""
        if self.query.info.provider == "mistral":
            fits = bool(re.fullmatch(r"[a-zA-Z0-9]{9}", id))
        else:
            fits = len(id) <= 40 or not self._is_openai
        return id if fits else short_id(id)

    def _breakpoints(self) -> Iterator[tuple[int, Json]]:
        info = self.query.info
        # The other providers cache unasked.
        if not (is_claude(info.name) or (info.provider == "bedrock" and info.caches)):
            return
        system = [0] if self._items and self._items[0]["role"] == "system" else []
        for index in [*system, *self._cache_ends()]:
            item = self._items[index]
            if parts := as_list(item["content"]) or _parts(as_text(item["content"])):
                yield index, item | {"content": [*parts[:-1], parts[-1] | _CACHE]}


def _parts(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _user(text: str, images: Sequence[Image]) -> Json:
    pictures = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return {"role": "user", "content": [*_parts(text), *pictures] if images else text}


def _tool(tool: ToolSpec, strict: bool) -> Json:
    function: Json = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    if strict and (schema := strict_arguments(tool.schema)):
        function |= {"parameters": schema, "strict": True}
    return {"type": "function", "function": function}
