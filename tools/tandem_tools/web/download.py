"""HTTP GET with bounds on redirects, bytes and time."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx2

from ..contract import Connects, Effect, ToolError
from .address import Address

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 10
SECONDS = 30.0
_HEADERS = {"User-Agent": "Tandem", "Accept-Encoding": "gzip"}

Require = Callable[[Effect], Awaitable[None]]

_LOOPBACK = ("*localhost", "127.0.0.1", "0.0.0.0", "[::1]")


@dataclass(frozen=True)
class Download:
    url: str
    """Where the redirects ended."""
    status: int
    reason: str
    media_type: str
    charset: str | None
    body: bytes
    cut: bool
    """There was more than `MAX_BYTES`."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


async def download(address: Address, require: Require) -> Download:
    """The caller has permission for the first host. Any other goes through `require`."""
    client = await asyncio.to_thread(new_client, headers=_HEADERS, timeout=None)
    cleared = {address.host}
    clock = asyncio.get_running_loop().time
    seconds_left = SECONDS
    async with client:
        for _ in range(MAX_REDIRECTS + 1):
            if address.host not in cleared:
                await require(Connects(address.host))
                cleared.add(address.host)
            started = clock()  # Waiting for the user does not count as download time.
            outcome = await _get(client, address, seconds_left)
            seconds_left -= clock() - started
            if isinstance(outcome, Download):
                return outcome
            address = outcome
    raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects, the last to {address.url}")


async def _get(client: httpx2.AsyncClient, address: Address, seconds: float) -> Download | Address:
    try:
        async with asyncio.timeout(seconds), client.stream("GET", address.url) as response:
            if response.has_redirect_location:
                return Address.parse(response.headers["Location"], base=address.url)
            body = await _read_body(response)
    except TimeoutError:
        raise ToolError(f"{address.host} did not finish answering in {SECONDS:g} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, zlib.error) as error:
        why = str(error) or type(error).__name__
        raise ToolError(f"The request to {address.host} failed: {why}") from None
    return Download(
        url=address.url,
        status=response.status_code,
        reason=response.reason_phrase,
        media_type=response.headers.get("Content-Type", "").partition(";")[0].strip().lower(),
        charset=response.charset_encoding,
        body=body[:MAX_BYTES],
        cut=len(body) > MAX_BYTES,
    )


async def _read_body(response: httpx2.Response) -> bytes:
    """Stops once past `MAX_BYTES`. Decompresses here, since httpx2 would do it with no limit."""
    packing = response.headers.get("Content-Encoding", "").strip().lower()
    if packing in ("br", "zstd"):
        raise ToolError(f"The answer is compressed with {packing}, which was not asked for.")
    packed = packing in ("gzip", "x-gzip", "deflate")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Takes a gzip or a zlib header.
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += unpacker.decompress(chunk, MAX_BYTES + 1 - len(body)) if packed else chunk
        if len(body) > MAX_BYTES or unpacker.eof:
            break
    return bytes(body)


def new_client(**options: Any) -> httpx2.AsyncClient:
    """It takes the environment's proxy, except to loopback, which a proxy cannot reach.

    Slow, since it loads certificates.
    """
    direct = dict.fromkeys(f"all://{host}" for host in _LOOPBACK)
    return httpx2.AsyncClient(mounts=direct, **options)
