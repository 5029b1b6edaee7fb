"""Starting a process, reading its output, and leaving nothing of it running."""

import asyncio
import codecs
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from tandem.uninterrupted import uninterrupted
from tandem_tools.contract import OUTPUT_BYTES, Completed, ToolError

from .environment import plain_environment

# Only hooks get standard input. Their output is parsed, so it must not be truncated.
_REPLY_BYTES = 16_000_000
_GRACE_SECONDS = 2
_PIPE_BYTES = 2**20
_SUPERVISOR = (sys.executable, "-P", str(Path(__file__).with_name("supervisor.py")))

_MARKER = "\n[… {:,} bytes left out …]\n"
_MARKER_BYTES = 48


def find_bash() -> str | None:
    if sys.platform == "win32":
        # The bash.exe on PATH is usually WSL's, which runs in another system. Git brings one.
        git = shutil.which("git")
        return git and shutil.which("bash", path=Path(git).parent.parent / "bin")
    return shutil.which("bash")


def has_bash() -> bool:
    return find_bash() is not None


def output_limit(limit: int | None, feed: str | None) -> int:
    return limit or (OUTPUT_BYTES if feed is None else _REPLY_BYTES)


async def run_plain(
    command: str,
    cwd: Path,
    seconds: float,
    *,
    feed: str | None = None,
    env: Mapping[str, str] | None = None,
    limit: int | None = None,
) -> Completed:
    """Run a command line on the disk, with bash or else the system's shell."""
    child = await start_plain(command, cwd, feed=feed, env=env, limit=output_limit(limit, feed))
    return await child.finish(seconds)


def shell_program(command: str) -> list[str] | str:
    return [bash, "-c", command] if (bash := find_bash()) else command


async def start_plain(
    command: str, cwd: Path, *, feed: str | None, env: Mapping[str, str] | None, limit: int
) -> "Child":
    variables = plain_environment() | {"PWD": str(cwd)} | dict(env or {})
    request = {"command": shell_program(command), "env": variables}
    return await start_supervised(request, cwd, feed=feed, limit=limit)


async def start_supervised(
    request: Mapping[str, object], cwd: Path, *, feed: str | None, limit: int
) -> "Child":
    """`supervisor.py` says what a request holds."""
    supervisor = await start_supervisor(cwd, split=feed is not None)
    supervise(supervisor, request, cwd, feed=feed, limit=limit)
    return supervisor


async def start_users_command(
    program: Sequence[str] | str,
    cwd: Path,
    env: Mapping[str, str],
    *,
    attached: bool,
    inside: Sequence[str] = (),
    pass_fds: Sequence[int] = (),
) -> "Child":
    """`inside` is what to put before a command line, so that it gets the view."""
    child, argv = Child(OUTPUT_BYTES, stop=Child.close_input), [*inside, *_SUPERVISOR]
    request: dict[str, object] = {"command": program, "env": {**env, "PWD": str(cwd)}}
    with ExitStack() as opened:
        if attached:
            request["streams"] = streams = [os.dup(number) for number in range(3)]
            for stream in streams:
                opened.callback(os.close, stream)
            pass_fds = [*pass_fds, *streams]
            if sys.platform == "win32":
                request["streams"] = [*map(_inheritable_handle, streams)]
            else:  # the terminal signals the whole group, but means only the command
                argv = ["/bin/sh", "-c", 'trap "" INT QUIT HUP TERM; exec "$@"', "sh", *argv]
        await child.start(
            argv,
            cwd=Path("/"),
            env=_supervisors_environment(),
            send=b"",
            hold_input=True,
            pass_fds=pass_fds,
            attached=attached,
        )
    supervise(child, request, cwd, feed=None, limit=OUTPUT_BYTES)
    return child


if sys.platform == "win32":

    def _inheritable_handle(stream: int) -> int:
        import msvcrt

        os.set_inheritable(stream, True)
        return msvcrt.get_osfhandle(stream)


async def start_supervisor(
    cwd: Path = Path("/"),
    *,
    split: bool = False,
    confines: bool = False,
    pass_fds: Sequence[int] = (),
) -> "Child":
    """It waits for `supervise`. With `confines`, it loads what Landlock needs meanwhile."""
    supervisor = Child(OUTPUT_BYTES, stop=Child.close_input)
    program = [*_SUPERVISOR]
    if confines and sys.platform == "linux":
        program.append("confines")
    await supervisor.start(
        program,
        cwd=cwd,
        env=_supervisors_environment(),
        send=b"",
        hold_input=True,
        split=split,
        pass_fds=pass_fds,
    )
    return supervisor


def supervise(
    supervisor: "Child", request: Mapping[str, object], cwd: Path, *, feed: str | None, limit: int
) -> None:
    line = json.dumps({**request, "cwd": str(cwd), "feed": feed})
    supervisor.send(line.encode() + b"\n", limit)


def _supervisors_environment() -> dict[str, str]:
    """It starts in a folder that commands write to, and must import nothing from there."""
    variables = plain_environment()
    if paths := variables.get("PYTHONPATH"):
        variables["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, paths.split(os.pathsep)))
    return variables


class Child(asyncio.SubprocessProtocol):
    """One process, in a session of its own. `stop` must make it end with all its descendants."""

    def __init__(self, limit: int, stop: Callable[["Child"], None]) -> None:
        self.translate: Callable[[str], str] = str
        """Applied to all that it prints."""
        self._stop = stop
        self._streams = {1: Output(limit), 2: Output(limit)}
        self._unread = Unread(limit)
        self._transport: asyncio.SubprocessTransport | None = None
        self._loop = loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.has_unread: asyncio.Future[None] = loop.create_future()
        self._drained: asyncio.Future[None] = loop.create_future()

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        send: bytes | None = None,
        hold_input: bool = False,
        split: bool = False,
        pass_fds: Sequence[int] = (),
        attached: bool = False,
    ) -> None:
        """An `attached` one stays in this process's session, and so with its terminal."""
        inherits_all = sys.platform == "win32" and bool(pass_fds)  # Windows cannot name them

        async def spawn() -> None:
            self._transport, _ = await self._loop.subprocess_exec(
                lambda: self,
                *argv,
                cwd=cwd,
                env=env,
                stdin=DEVNULL if send is None else PIPE,
                stderr=PIPE if split else STDOUT,
                start_new_session=not attached,
                close_fds=not inherits_all,
                pass_fds=() if inherits_all else pass_fds,
            )

        try:
            await uninterrupted(spawn())
        except (OSError, ValueError) as error:
            raise ToolError(f"The command could not start: {error}") from error
        except asyncio.CancelledError:
            await uninterrupted(self._end())
            raise
        if send is not None and (pipe := self._input()):
            pipe.write(send)
        if not hold_input:
            self.close_input()

    def send(self, data: bytes, limit: int) -> None:
        """Write to its input, and keep `limit` bytes of what it prints from now on."""
        self._streams, self._unread = {1: Output(limit), 2: Output(limit)}, Unread(limit)
        if pipe := self._input():
            pipe.write(data)

    async def finish(self, seconds: float) -> Completed:
        try:
            await asyncio.wait([self.exited], timeout=seconds)
        finally:
            done = await uninterrupted(self.end())
        return done

    async def end(self) -> Completed:
        """Stop whatever still runs. There is an exit code only if it had ended by itself."""
        assert self._transport
        code = self._transport.get_returncode()
        await self._end()
        output, errors = (self.translate(stream.text()) for stream in self._streams.values())
        return Completed(code, output, errors)

    @property
    def pid(self) -> int:
        assert self._transport
        return self._transport.get_pid()

    def take_unread(self) -> str:
        if self.has_unread.done():
            self.has_unread = self._loop.create_future()
        return self.translate(self._unread.take())

    def close_input(self) -> None:
        if pipe := self._input():
            pipe.close()

    def kill_group(self) -> None:
        if self._transport and sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)

    def _input(self) -> asyncio.WriteTransport | None:
        pipe = self._transport and self._transport.get_pipe_transport(0)
        return pipe if isinstance(pipe, asyncio.WriteTransport) else None

    async def _end(self) -> None:
        if not self._transport:
            return
        self._stop(self)
        if sys.platform == "win32":
            await asyncio.wait([self._drained], timeout=_GRACE_SECONDS)
        else:
            if not self.exited.done():
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
            for number in self._streams:
                await self._read_rest(self._transport, number)
        self._transport.close()

    async def _read_rest(self, transport: asyncio.SubprocessTransport, number: int) -> None:
        """Read what is in a pipe now. EOF would come only after the sandbox's slow unmount."""
        reader = transport.get_pipe_transport(number)
        if isinstance(reader, asyncio.ReadTransport) and not reader.is_closing():
            reader.pause_reading()
            await asyncio.sleep(0)  # what has been read already is delivered first
            with suppress(BlockingIOError):
                pipe = reader.get_extra_info("pipe").fileno()
                self.pipe_data_received(number, os.read(pipe, _PIPE_BYTES))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._streams[fd].add(data)
        self._unread.add(data)
        if not self.has_unread.done():
            self.has_unread.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set_result(None)


class Output:
    """A stream's head and tail, in constant memory."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._head += data[: self._limit - len(self._head)]
        self._tail += data[-self._limit :]
        del self._tail[: -self._limit]

    def text(self) -> str:
        if self._size <= self._limit:
            return self._head.decode(errors="replace")
        half = max((self._limit - _MARKER_BYTES) // 2, 1)
        head = self._head[:half].decode(errors="ignore")
        tail = self._tail[-half:].decode(errors="ignore")
        return head + _MARKER.format(self._size - 2 * half) + tail


class Unread:
    """What has come since it was last taken. A character is never split between two takes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._output = Output(limit)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def add(self, data: bytes) -> None:
        self._output.add(self._decoder.decode(data).encode())

    def take(self) -> str:
        taken, self._output = self._output, Output(self._limit)
        return taken.text()
