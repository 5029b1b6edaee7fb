"""Tools that try the network although their caches would do, and so are first told not to.

A build whose cache is full then asks nothing. One that lacks something runs again, online.
"""

import re
from collections.abc import Mapping, Sequence

from tandem_tools.contract import Completed
from tandem_tools.web.address import LOCALHOST, Endpoint

OFFLINE = {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true"}

_GO_DEFAULT = "https://proxy.golang.org,direct"
_BRIEF = 2_000
_CACHE_MISS = (
    r"Network connectivity is disabled|because the network was disabled"
    r"|offline mode \((via `)?--offline|but --offline was specified|you are in the offline mode"
)


def starts_online(line: str, granted: Sequence[Endpoint], allowed: Sequence[Endpoint]) -> bool:
    """Where it may have the latest version, it must not settle for one in the cache."""
    wants_latest = re.search(r"\b(add|install|lock|update|upgrade)\b", line)
    hosts = [*granted, *(allowed if wants_latest else ())]
    return "--offline" not in line and any(each.host != LOCALHOST for each in hosts)


def missed_cache(line: str, done: Completed) -> bool:
    printed = done.output[-_BRIEF * 10 :] + done.errors[-_BRIEF * 10 :]
    # A pipe hides a failure's exit code, but long output may merely mention these words.
    has_failed = done.code is not None and (done.code != 0 or len(printed) < _BRIEF)
    words = " ".join(printed.split())
    return has_failed and "--offline" not in line and bool(re.search(_CACHE_MISS, words))


def go_proxy(cache: str, environ: Mapping[str, str]) -> str:
    """Go turns to the next in the list for what the first lacks."""
    return f"{cache},{environ.get('GOPROXY') or _GO_DEFAULT}"
