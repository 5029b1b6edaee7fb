"""A search of the web by the model's own provider, in a request that is apart from the chat."""

from collections.abc import Iterator
from dataclasses import replace

from tandem.core.messages import Reply, Request, System, User

from .formats.assembly import Assembly, Metered, Progress
from .formats.json_values import Json, as_list, as_object, as_text
from .formats.query import ModelInfo
from .routes import Route

_INSTRUCTION = (
    "Search the web for the user's query. Report what the best pages say about it, briefly, "
    "with names, versions and code exactly as they give them."
)
_MOST_SOURCES = 10
_SEARCH_CALLS = ("server_tool_use", "web_search_call")
_GEMINI = "https://generativelanguage.googleapis.com"


def search_address(info: ModelInfo, route: Route) -> str | None:
    """Where a query would go. None if this model cannot search on this route."""
    match info.provider, route.format, route.via_litellm:
        case "openrouter", "chat", False:
            return route.base
        case ("anthropic", "messages", False) | ("openai" | "xai", "responses", False):
            return route.base if info.searches else None
        case "gemini", "chat", True:
            return (route.base or _GEMINI) if info.searches else None
        case _:
            return None


def search_request(query: str) -> Request:
    return Request((System(_INSTRUCTION), User(query)))


class WithSources:
    """Adds the pages that were found to a reply's text. Each provider has them in another place."""

    def __init__(self, inner: Assembly) -> None:
        self._inner = inner
        self._titles: dict[str, str] = {}
        self._calls: set[str] = set()

    @property
    def metered(self) -> Metered:
        return replace(self._inner.metered, searches=len(self._calls) or 1)

    @property
    def ended(self) -> bool:
        return self._inner.ended

    def add(self, event: Json) -> Progress | None:
        for part in _objects_in(event):
            if part.get("type") in _SEARCH_CALLS:
                self._calls.add(as_text(part.get("id")))
            elif url := as_text(part.get("url") or part.get("uri")):
                self._titles[url] = self._titles.get(url) or as_text(part.get("title"))
        return self._inner.add(event)

    def reply(self, model: str) -> Reply:
        reply = self._inner.reply(model)
        cited_first = sorted(self._titles.items(), key=lambda source: not source[1])
        lines = [f"{title} {url}".strip() for url, title in cited_first[:_MOST_SOURCES]]
        sources = "\n".join(["Sources:", *lines]) if lines else "[The provider names no source.]"
        return replace(reply, text=f"{reply.text.strip()}\n\n{sources}".lstrip())


def _objects_in(value: object) -> Iterator[Json]:
    if found := as_object(value):
        yield found
    for part in found.values() or as_list(value):
        yield from _objects_in(part)
