"""The shell that tools and hooks use: the sandbox where there is one, else the disk."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed

from .overlay.backend import Access, Sandbox
from .process.child import output_limit, run_plain
from .unsandboxed.write_out import WriteOut


class ProjectShell:
    """Serves one run. `scratch` is a private folder that lasts for the chat."""

    def __init__(
        self,
        view: ProjectView,
        *,
        bwrap: Path | None,
        scratch: Path,
        write_out: WriteOut,
        readable: Sequence[Path],
        hidden: Sequence[Path],
        may_read: Callable[[Path], bool],
        may_write: Callable[[Path], bool],
    ) -> None:
        self._view = view
        self._write_out = write_out
        access = Access(readable, hidden, may_read, may_write)
        self._sandbox = Sandbox(view, bwrap, scratch, access) if bwrap else None

    @property
    def sandboxed(self) -> bool:
        return self._sandbox is not None

    async def run(
        self,
        command: str,
        seconds: float,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        limit = output_limit(limit, feed)
        if self._sandbox and not unsandboxed:
            return await self._sandbox.run(
                command, seconds, network=network, feed=feed, limit=limit
            )
        try:
            async with self._write_out.staged() as notes:
                done = await run_plain(command, self._view.root, seconds, feed=feed, limit=limit)
        finally:
            if self._sandbox:
                self._sandbox.noticed(None)
        return replace(done, notes=tuple(notes))

    def noticed(self, paths: Iterable[Path]) -> None:
        """Report paths that changed on disk, ignored ones too, since most secrets are ignored."""
        if self._sandbox:
            self._sandbox.noticed(paths)

    def close(self) -> None:
        """Remove this run's folders. Call it once no command is running."""
        if self._sandbox:
            self._sandbox.close()
