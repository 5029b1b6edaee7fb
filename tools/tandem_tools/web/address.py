"""URLs and ports in one spelling, so that the host that is judged is the host that is contacted."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import Self
from urllib.parse import quote, urljoin, urlsplit, urlunsplit

from ..contract import ToolError

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]*")
_DELIMITERS = "%!$&'()*+,;=:"

LOCALHOST = "localhost"
_THIS_MACHINE = ("127.0.0.1", "::1", "0.0.0.0", "::")
_WEB_PORTS = (None, 80, 443)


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


@dataclass(frozen=True)
class Endpoint:
    """What a command connects to, or a grant for that. A grant's host can start with `*`."""

    host: str
    port: int | None = None
    """A grant without one is for the web's, 80 and 443."""

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> Self:
        """Raises `ValueError`."""
        found = re.fullmatch(
            r"(?:\[([\da-fA-F:.]+)\]|(\*\.|\*(?=:|$))?([^:/@*]*))(?::(\d+))?", text
        )
        if not found:
            raise ValueError("give HOST, *.HOST or HOST:PORT, with no scheme or path")
        address, wildcard, name, digits = found.groups("")
        host = wildcard if wildcard == "*" else wildcard + _canonical_host(address or name)
        host, port = LOCALHOST if host in _THIS_MACHINE else host, int(digits or default_port or 0)
        if digits and not 0 < port < 2**16:
            raise ValueError("a port is a number from 1 to 65535")
        if host == LOCALHOST and not port:
            raise ValueError("give the port too, as in localhost:5432")
        return cls(host, port or None)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    @property
    def short(self) -> str:
        """As the narrowest usual grant for it is written."""
        is_web = self.port in _WEB_PORTS and self.host != LOCALHOST
        return str(Endpoint(self.host) if is_web else self)

    def covers(self, other: "Endpoint") -> bool:
        """As a grant. A wildcard stands for names, and never for an address or this machine."""
        is_name = other.host != LOCALHOST and not re.search(r":|^[\d.]+$", other.host)
        has_port = other.port == self.port or (self.port is None and other.port in _WEB_PORTS)
        return has_port and (self.host == other.host or (is_name and self._has_host(other)))

    def catches(self, other: "Endpoint") -> bool:
        """As a deny or ask rule, which without a port is for every port."""
        ports = (None, other.port) if other.port else _WEB_PORTS
        return self.port in ports and self._has_host(other)

    def _has_host(self, other: "Endpoint") -> bool:
        is_wildcard = self.host.startswith("*")
        return other.host.endswith(self.host[1:]) if is_wildcard else other.host == self.host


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
