"""URLs in one spelling, so that the host that is judged is the host that is contacted."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import Self
from urllib.parse import quote, urljoin, urlsplit, urlunsplit

from ..contract import ToolError

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]*")
_DELIMITERS = "%!$&'()*+,;=:"


@dataclass(frozen=True)
class Address:
    url: str
    """Rebuilt from its parts in plain ASCII, which leaves URL parsers nothing to disagree on."""
    host: str

    @classmethod
    def parse(cls, text: str, base: str = "") -> Self:
        try:
            return cls._parse(urljoin(base, text.strip()))
        except ValueError as error:
            raise ToolError(f"{text[:200]!r} is not a usable URL: {error}") from None

    @classmethod
    def _parse(cls, text: str) -> Self:
        parts = urlsplit(text)
        if parts.scheme not in ("http", "https"):
            raise ValueError("it must start with http:// or https://")
        if "\\" in parts.netloc:
            raise ValueError("a backslash makes its host ambiguous")
        host = _canonical_host(parts.hostname or "")
        authority = f"[{host}]" if ":" in host else host
        if parts.port is not None:
            authority += f":{parts.port}"
        if credentials := parts.netloc.rpartition("@")[0]:
            authority = f"{quote(credentials, _DELIMITERS)}@{authority}"
        path = quote(parts.path or "/", _DELIMITERS + "@/[]")
        query = quote(parts.query, _DELIMITERS + "@/[]?")
        return cls(urlunsplit((parts.scheme, authority, path, query, "")), host)


def _canonical_host(host: str) -> str:
    if ":" in host:
        address = IPv6Address(host)
        if address.scope_id:
            raise ValueError("its host names a network interface")
        return str(address.ipv4_mapped or address)
    if not host.isascii():
        import idna

        host = idna.encode(host, uts46=True).decode()
    host = host.lower().removesuffix(".")
    if not _NAME.fullmatch(host):
        raise ValueError("it has no valid host")
    if _NUMBER.fullmatch(host.rpartition(".")[2]):
        # Resolvers also take 127.1 and 0x7f000001, which would slip past a rule for 127.0.0.1.
        return str(IPv4Address(host))
    return host
