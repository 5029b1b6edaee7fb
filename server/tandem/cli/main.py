"""The entry point. It imports little, so that each command pays only for what it uses."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from .arguments import parser

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None, *, is_detached: bool = False) -> int:
    """`is_detached` is for the process that `run --detach` starts."""
    if sys.platform == "win32":  # a pipe there has the legacy code page, which lacks most text
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    is_bare = not words and os.isatty(0) and os.isatty(1)
    args = parser().parse_args(["chat"] if is_bare else words)
    try:
        if args.command == "run" and args.detach and not is_detached:
            from .detach import start_detached

            return start_detached(words, sys.stdin.buffer.read() if args.prompt == "-" else b"")
        return _start(args)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # such as `tandem show | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _start(args: Namespace) -> int:
    match args.command:
        case "serve":
            from tandem.lsp.stdio import serve

            return serve()
        case "acp":
            from tandem.acp.stdio import serve as serve_acp

            return serve_acp()
        case "demo" if args.attempts:
            from .demo.attempts import demo_attempts

            return demo_attempts()
        case "demo":
            from .demo.tour import demo

            return demo()
        case "setup":
            from .commands.setup import setup

            return setup(args.editor)
        case "login":
            from .commands.login import login

            return login(args.provider)
        case _:
            if args.command == "chat":
                from .detach import fork_from_shell

                args.parent = fork_from_shell()
            from .dispatch import dispatch

            return dispatch(args)
