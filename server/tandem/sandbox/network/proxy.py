"""The HTTP proxy that commands are given. It goes on through the user's own, if they have one.

A connection carries one request or one tunnel, so each host that a redirect names is judged anew.
"""

import asyncio
import secrets
import socket
import ssl
import urllib.request
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import Protocol
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from tandem_tools.web.address import LOCALHOST, Endpoint

from .gateway import Forbidden
from .sockets import CHUNK_BYTES, Stream, join

Headers = list[tuple[bytes, bytes]]

_CONNECT_SECONDS = 30
_NEXT_ADDRESS_SECONDS = 5
_LOOKUP_SECONDS = 5
_NOT_PASSED_ON = {b"host", b"connection", b"keep-alive", b"upgrade", b"expect"}


class Judge(Protocol):
    async def permit(self, target: Endpoint, name: str = "") -> None: ...

    async def connect(self, target: Endpoint) -> Stream: ...

    def watch(self, target: Endpoint) -> Callable[[], bool]: ...

    def note(self, target: Endpoint, text: str) -> None: ...


class _Peer:
    """One side of an exchange."""

    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream, self.http = stream, h11.Connection(role)

    async def receive(self) -> h11.Event:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream[0].read(CHUNK_BYTES))
        if not isinstance(event, h11.Event) or isinstance(event, h11.ConnectionClosed):
            raise ConnectionError("the connection was closed")
        return event

    async def send(self, *events: h11.Event) -> None:
        for event in events:
            self.stream[1].write(self.http.send(event) or b"")
        await self.stream[1].drain()

    async def pass_body_to(self, other: "_Peer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    async def response(self) -> h11.Response:
        while not isinstance(event := await self.receive(), h11.Response):
            pass
        return event

    async def refuse(self, status: HTTPStatus, why: str, *more: tuple[str, str]) -> None:
        body = f"{why}\n".encode()
        headers = [("Content-Length", str(len(body))), ("Connection", "close"), *more]
        response = h11.Response(status_code=status, reason=status.phrase, headers=headers)
        await self.send(response, h11.Data(body), h11.EndOfMessage())


async def serve(stream: Stream, judge: Judge, login: str) -> None:
    client = _Peer(stream, h11.SERVER)
    with suppress(h11.ProtocolError):
        request = await client.receive()
        assert isinstance(request, h11.Request)
        given = dict(request.headers).get(b"proxy-authorization", b"")
        if not secrets.compare_digest(given, _basic(login)):
            challenge = ("Proxy-Authenticate", 'Basic realm="Tandem"')
            why = "Use the login in $HTTPS_PROXY."
            return await client.refuse(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, why, challenge)
        try:
            url, target = _destination(request)
        except ValueError as error:
            return await client.refuse(HTTPStatus.BAD_REQUEST, f"Not a usable address: {error}")
        try:
            await _pass_on(client, request, url, target, judge)
        except Forbidden as error:
            await client.refuse(HTTPStatus.FORBIDDEN, str(error))
        except (OSError, h11.RemoteProtocolError) as error:
            if client.http.our_state is h11.SEND_RESPONSE:
                why = f"The connection to {target} failed: {str(error) or 'it timed out'}."
                judge.note(target, why)
                await client.refuse(HTTPStatus.BAD_GATEWAY, why)


def _destination(request: h11.Request) -> tuple[SplitResult | None, Endpoint]:
    """A tunnel has no URL."""
    url = None if request.method == b"CONNECT" else urlsplit(request.target.decode())
    if url and url.scheme != "http":
        raise ValueError("it must start with http://")
    target = Endpoint.parse(url.netloc if url else request.target.decode(), default_port=80)
    if "*" in target.host:
        raise ValueError("it has no valid host")
    return url, target


async def _pass_on(
    client: _Peer, request: h11.Request, url: SplitResult | None, target: Endpoint, judge: Judge
) -> None:
    if target.host == LOCALHOST:
        stream, proxy = await judge.connect(target), None
    else:
        await judge.permit(target)  # first, since even a look-up can carry data out
        proxy = await asyncio.to_thread(_users_proxy, target, "http" if url else "https")
        addresses = await _addresses(target, judge, required=not proxy)
        stream = await (_open_proxy(proxy) if proxy else _open_first(addresses))
    server = _Peer(stream, h11.CLIENT)
    try:
        if url:
            await _exchange(client, server, _onward(request, url, target, proxy))
        else:
            await _open_tunnel(client, server, target, proxy)
            await join(client.stream, server.stream, judge.watch(target))
    finally:
        stream[1].close()


async def _addresses(target: Endpoint, judge: Judge, *, required: bool) -> list[Endpoint]:
    """Only these are connected to, so a second look-up cannot give another answer.

    A grant for a name says nothing of the user's own network, so such an address needs its own.
    """
    try:
        async with asyncio.timeout(_CONNECT_SECONDS if required else _LOOKUP_SECONDS):
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except OSError:
        if required:
            raise
        return []  # behind a proxy, often only the proxy can look names up
    addresses = [Endpoint(str(each[4][0]).partition("%")[0], target.port) for each in found]
    private = [each for each in addresses if not _is_public(each.host)]
    if not private or (required and len(private) < len(addresses)):
        return [each for each in addresses if each not in private]
    first = min(private, key=lambda each: (":" in each.host, each.host))
    await judge.permit(address := Endpoint.parse(str(first)), name=target.host)
    return [address]


def _is_public(host: str) -> bool:
    address = ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_global


async def _open_first(addresses: Sequence[Endpoint]) -> Stream:
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_NEXT_ADDRESS_SECONDS):
                return await asyncio.open_connection(address.host, address.port)
    async with asyncio.timeout(_CONNECT_SECONDS):
        return await asyncio.open_connection(addresses[-1].host, addresses[-1].port)


def _users_proxy(target: Endpoint, scheme: str) -> SplitResult | None:
    proxies = urllib.request.getproxies()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or urllib.request.proxy_bypass(str(target)):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _open_proxy(proxy: SplitResult) -> Stream:
    if proxy.scheme not in ("http", "https"):
        raise ConnectionError(f"the user's proxy speaks {proxy.scheme}, so it needs `network`")
    try:
        tls = await asyncio.to_thread(_tls) if proxy.scheme == "https" else None
        async with asyncio.timeout(_CONNECT_SECONDS):
            port = proxy.port or (443 if tls else 80)
            return await asyncio.open_connection(proxy.hostname, port, ssl=tls)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"the user's proxy cannot be reached ({error})") from error


def _tls() -> ssl.SSLContext:
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _basic(login: str) -> bytes:
    return b"Basic " + b64encode(login.encode())


def _login_for(proxy: SplitResult | None) -> Headers:
    if not (proxy and proxy.username):
        return []
    return [(b"Proxy-Authorization", _basic(unquote(f"{proxy.username}:{proxy.password or ''}")))]


def _passed_on(message: h11.Request | h11.Response) -> Headers:
    kept = [
        (name, value)
        for name, value in message.headers.raw_items()
        if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith(b"proxy-")
    ]
    return [*kept, (b"Connection", b"close")]


def _onward(
    request: h11.Request, url: SplitResult, target: Endpoint, proxy: SplitResult | None
) -> h11.Request:
    """It names the host that was judged, whatever the client's Host header said."""
    host = str(target).removesuffix(":80")
    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    headers = [(b"Host", host.encode()), *_passed_on(request), *_login_for(proxy)]
    onward = f"http://{host}{path}" if proxy else path
    return h11.Request(method=request.method, target=onward, headers=headers)


async def _exchange(client: _Peer, server: _Peer, request: h11.Request) -> None:
    await server.send(request)
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    await client.pass_body_to(server)
    response = await server.response()
    status, headers = response.status_code, _passed_on(response)
    await client.send(h11.Response(status_code=status, reason=response.reason, headers=headers))
    await server.pass_body_to(client)


async def _open_tunnel(
    client: _Peer, server: _Peer, target: Endpoint, proxy: SplitResult | None
) -> None:
    await client.receive()  # the end of the request
    if proxy:
        headers = [(b"Host", str(target).encode()), *_login_for(proxy)]
        request = h11.Request(method="CONNECT", target=str(target), headers=headers)
        await server.send(request, h11.EndOfMessage())
        if (status := (await server.response()).status_code) >= HTTPStatus.MULTIPLE_CHOICES:
            raise ConnectionError(f"the user's proxy answered {status}")
    await client.send(h11.Response(status_code=200, reason="OK", headers=[]))
    server.stream[1].write(client.http.trailing_data[0])
    client.stream[1].write(server.http.trailing_data[0])
