"""The entry point. It imports little, so that each command pays only for what it uses."""

import io
import os
import sys
from collections.abc import Sequence

from .allocator import release_large_blocks
from .arguments import parser

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if sys.platform == "win32":  # a pipe there has the legacy code page, which lacks most text
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv)
    is_bare = not words and os.isatty(0) and os.isatty(1)
    args = parser().parse_args(["chat"] if is_bare else words)
    release_large_blocks()
    try:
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
                from .dispatch import dispatch

                return dispatch(args)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # such as `tandem show | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
