"""A program that runs one command, and ends every process that the command started.

Its input is a line of JSON, then nothing. When that input closes, Tandem has given up on the
command or has died, and the supervisor ends it. It is a separate process so as to outlive Tandem.

The JSON has `command` (a list, or a line for the system's shell), `cwd`, `env` and `feed`. With
`landlock` the command is confined to those `Limits`. With `streams`, three descriptors or handles,
it has those as its own and stays in this process's session, and so with the user's terminal.
It also inherits the descriptors in `pipes`.
"""

import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    if sys.argv[1:] == ["confines"]:
        importlib.import_module("tandem.sandbox.mirror.linux.confine")
    if not (line := sys.stdin.buffer.readline()):
        return
    request = json.loads(line)
    feed: str | None = request["feed"]
    streams = [subprocess.DEVNULL if feed is None else subprocess.PIPE, None, None]
    if is_attached := "streams" in request:
        streams = [*map(_descriptor, request["streams"])]
    _adopt_descendants()

    def start(first: Callable[[], None] | None = None) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            request["command"],
            shell=isinstance(request["command"], str),
            cwd=request["cwd"],
            env=request["env"],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=not is_attached,
            preexec_fn=first,
            pass_fds=request.get("pipes", ()),
        )

    try:
        if "landlock" in request:
            # This file runs as a script, so it has no relative imports.
            from tandem.sandbox.mirror.linux.confine import start_confined

            command = start_confined(start, request["landlock"])
        else:
            command = start(_heed_signals if is_attached and sys.platform != "win32" else None)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"The command could not start: {error}", file=sys.stderr)
        sys.exit(126)

    def stop_when_abandoned() -> None:
        os.read(0, 1)
        _stop(command)

    threading.Thread(target=stop_when_abandoned, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda number, frame: _stop(command))
    if is_attached:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if feed is not None:
        threading.Thread(target=_write_stdin, args=(command, feed), daemon=True).start()
    code = _wait(command)
    _stop(command, has_ended=True)
    _end_orphans()
    os._exit(code if code >= 0 else 128 - code)


def _descriptor(stream: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(stream, 0)
    return stream


def _heed_signals() -> None:
    """The processes around an attached command ignore the terminal's, and it must not."""
    for name in ("SIGINT", "SIGQUIT", "SIGHUP", "SIGTERM"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def _wait(command: subprocess.Popen[bytes]) -> int:
    """Also reaps adopted processes. Until then, `kill -0` would find one that has ended."""
    if sys.platform != "linux":
        return command.wait()
    while True:
        pid, status = os.wait()
        if pid == command.pid:
            return os.waitstatus_to_exitcode(status)


def _write_stdin(command: subprocess.Popen[bytes], text: str) -> None:
    assert command.stdin
    with suppress(OSError), command.stdin:
        command.stdin.write(text.encode(errors="replace"))


def _adopt_descendants() -> None:
    """Keep track of descendants that detach from their parent, where the system allows it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    elif sys.platform == "win32":
        # A job whose members are killed when its last handle, which is ours, closes.
        kernel = ctypes.windll.kernel32
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        limits[4] = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))


def _stop(command: subprocess.Popen[bytes], *, has_ended: bool = False) -> None:
    if sys.platform == "win32":
        command.kill()
        return
    if sys.platform != "linux":
        _kill_descendants()  # now, since they cannot be found once their parents are gone
    with suppress(OSError):
        os.killpg(command.pid, signal.SIGKILL)
    if not has_ended:
        with suppress(OSError):  # an attached one leads no group
            os.kill(command.pid, signal.SIGKILL)


def _end_orphans() -> None:
    if sys.platform != "linux":
        return
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                if not _kill_descendants():
                    return
                os.wait()


def _kill_descendants() -> bool:
    """Whether there was any that could be killed."""
    import psutil

    killed = False
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
            killed = True
    return killed


if __name__ == "__main__":
    main()
