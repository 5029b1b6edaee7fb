"""The HTTP client of the web tools and of MCP."""

from typing import Any

import httpx2

_LOOPBACK = ("*localhost", "127.0.0.1", "0.0.0.0", "[::1]")


def new_client(**options: Any) -> httpx2.AsyncClient:
    """It takes the environment's proxy, except to loopback, which a proxy cannot reach.

    Slow, since it loads certificates.
    """
    direct = dict.fromkeys(f"all://{host}" for host in _LOOPBACK)
    return httpx2.AsyncClient(mounts=direct, **options)
