"""WebSearch, through the model's provider or a SearXNG instance's JSON API."""

from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import urlencode, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..contract import Arguments, Connects, Context, Effect, Result, Tool, ToolError, Traits, View
from ..lazy_import import preload
from .address import Address

MAX_HITS = 10
FIELD_CHARACTERS = 400


class SearchArguments(Arguments):
    query: str = Field(min_length=1)


class _Hit(BaseModel):
    model_config = ConfigDict(defer_build=True)

    title: str | None = None
    url: str | None = None
    content: str | None = None

    def render(self) -> str:
        fields = (_brief(self.title), self.url, _brief(self.content))
        return "\n".join(filter(None, fields))


class _Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)

    results: list[_Hit]


def _brief(text: str | None) -> str:
    return " ".join((text or "").split())[:FIELD_CHARACTERS]


# It counts its searches, so each run needs its own.
class WebSearch(Tool[SearchArguments]):
    """It searches through `search_url`, or else the model's provider: Anthropic, OpenAI, xAI,
    Gemini or OpenRouter. There each search is a request of its own, costs about a cent beside its
    tokens, and is judged as `net(HOST)` with the provider's host.
    """

    name = "WebSearch"
    description = "Search the web."
    arguments = SearchArguments
    traits = Traits(own_timeout=True)  # A redirect may have to wait for the user.

    def __init__(
        self, url: str, limit: int, ask: Callable[[str], Awaitable[str]] | None = None
    ) -> None:
        """`ask` sends a query to the provider at `url`. Without it, that is SearXNG's address."""
        self._url, self._ask = url, ask
        self._limit = limit
        self._searches = 0

    def effects(self, args: SearchArguments, view: View) -> Sequence[Effect]:
        return [Connects(Address.parse(self._url).host)]

    async def run(self, args: SearchArguments, context: Context) -> Result:
        if self._searches >= self._limit:
            raise ToolError(
                f"This run's limit of {self._limit} searches is used up. Work with what you have."
            )
        self._searches += 1  # Before the first await, so that concurrent calls see it.
        if self._ask:
            return Result(await self._ask(args.query))
        await preload("tandem_tools.web.download")
        from .download import download

        reply = await download(self._address(args.query), context.require)
        if not reply.ok:
            hint = " Its settings must allow the JSON format." if reply.status == 403 else ""
            raise ToolError(f"The search server answered HTTP {reply.status}.{hint}")
        try:
            hits = _Answer.model_validate_json(reply.body).results
        except ValidationError:
            raise ToolError("The search server's answer is not SearXNG's JSON.") from None
        return Result("\n\n".join(hit.render() for hit in hits[:MAX_HITS]) or "No results.")

    def _address(self, query: str) -> Address:
        base = urlsplit(self._url)
        path = base.path.rstrip("/").removesuffix("/search") + "/search"
        asked = urlencode({"q": query, "format": "json"}, errors="replace")
        parameters = f"{base.query}&{asked}" if base.query else asked
        return Address.parse(base._replace(path=path, query=parameters).geturl())
