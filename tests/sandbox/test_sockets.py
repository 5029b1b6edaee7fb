"""A chat's commands reach each other's servers, and no others."""

import shlex
import socket
import sys

import pytest


def python(code):
    return f"{sys.executable} -uSc {shlex.quote(f'from socket import *; {code}')}"


def serve(address="('127.0.0.1', 0)", family="AF_INET"):
    return python(
        f"server = socket({family}); server.bind({address}); server.listen()\n"
        "print(repr(server.getsockname()))\n"
        "while True: server.accept()[0].sendall(b'hello')"
    )


def fetch(address, family="AF_INET"):
    return python(f"c = socket({family}); c.connect({address}); print(c.recv(5).decode())")


async def started(project, command, **options):
    """The address of a server in the background."""
    job, printed = await project.start(command, **options), ""
    while not printed.endswith("\n"):
        printed += await job.new_output(20)
    return printed


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
async def test_a_server_is_reached_from_its_own_chat_only(boxed, host):
    address = await started(boxed, serve(f"('{host}', 0)"))
    await boxed.end_run()
    assert await boxed.out(fetch(address)) == "hello\n"
    other = boxed.another_chat()
    try:
        assert "refused" in (await other.run(fetch(address))).output
    finally:
        await other.close()


async def test_chats_that_are_kept_apart_can_listen_on_one_port(usual):
    address, other = await started(usual, serve()), usual.another_chat()
    try:
        done = await other.run(python(f"create_server({address})"))
    finally:
        await other.close()
    assert (done.code == 0) == usual.sandbox.keeps_chats_apart


@pytest.mark.parametrize("network", [False, True])
async def test_a_unix_socket_in_the_temporary_folder_works(boxed, network):
    path = "__import__('os').environ['TMPDIR'] + '/socket'"
    await started(boxed, serve(path, "AF_UNIX"))
    assert await boxed.out(fetch(path, "AF_UNIX"), network=network) == "hello\n"


async def test_a_connection_that_does_not_block_works(boxed):
    code = "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname(), 5); s.accept()"
    await boxed.out(python(code))


def assert_not_reached(server):
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.recv(1) if server.type == socket.SOCK_DGRAM else server.accept()


@pytest.mark.parametrize(
    ("kind", "attempt"),
    [
        (socket.SOCK_STREAM, "socket().connect(to)"),
        (socket.SOCK_STREAM, "socket(AF_INET6).connect(('::ffff:127.0.0.1', to[1]))"),
        (socket.SOCK_STREAM, "socket().sendto(b'x', MSG_FASTOPEN, to)"),
        (socket.SOCK_DGRAM, "socket(type=SOCK_DGRAM).sendto(b'x', to)"),
    ],
)
async def test_the_hosts_servers_are_not_reached(boxed, in_docker, kind, attempt):
    with socket.socket(type=kind) as server:
        server.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()
        for project in (boxed, in_docker):
            done = await project.run(python(f"to = {server.getsockname()}; print(1); {attempt}"))
            assert done.output.startswith("1\n")
            await project.close()
        assert_not_reached(server)


async def test_where_servers_cannot_be_told_apart_they_need_the_network(in_docker):
    assert "not even loopback" in (await in_docker.run(serve())).notes[0]
    address = await started(in_docker, serve(), network=True)
    assert "not even loopback" in (await in_docker.run(fetch(address))).notes[0]
    assert await in_docker.out(fetch(address), network=True) == "hello\n"
    assert in_docker.sandbox.keeps_chats_apart
