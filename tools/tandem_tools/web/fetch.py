"""WebFetch: a web page as readable text."""

import asyncio
from collections.abc import Sequence

from ..contract import Arguments, Connects, Context, Effect, Result, Tool, Traits, View, clip
from ..lazy_import import preload
from .address import Address

ERROR_PAGE_BYTES = 1_000


class FetchArguments(Arguments):
    url: str


class WebFetch(Tool[FetchArguments]):
    """Pages become Markdown. It takes 2 MB, 30 s and 10 redirects, each judged as `net(HOST)`."""

    name = "WebFetch"
    description = "Get an http(s) URL as text."
    arguments = FetchArguments
    traits = Traits(own_timeout=True)  # A redirect may have to wait for the user.

    def effects(self, args: FetchArguments, view: View) -> Sequence[Effect]:
        return [Connects(Address.parse(args.url).host)]

    async def run(self, args: FetchArguments, context: Context) -> Result:
        await preload("tandem_tools.web.page")
        from .download import MAX_BYTES, download
        from .page import readable

        address = Address.parse(args.url)
        page = await download(address, context.require)
        text = await asyncio.to_thread(readable, page)
        if page.ok:
            result = Result(text or "The page has no text.")
        else:
            status = f"HTTP {page.status} {page.reason}"
            result = Result(f"{status}\n{clip(text, ERROR_PAGE_BYTES)}".strip(), ok=False)
        return result.noting(
            f"Redirected to {page.url}" if page.url != address.url else "",
            f"Only the first {MAX_BYTES:,} bytes were fetched." if page.cut else "",
        )
