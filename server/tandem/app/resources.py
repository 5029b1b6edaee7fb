"""The programs that a chat's runs share: its shell, MCP servers and language servers."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.config.resolve import Config
from tandem.core.ports import RecordingFailed
from tandem.journal.chat import Chat
from tandem.langservers.known import ServerConfig, find_servers
from tandem.sandbox.shell import ChatShell
from tandem.workspace.view import ProjectView
from tandem_tools.external import ExternalTool

from .chat_folders import KeptOutput, remove_sandbox
from .jobs import ChatJobs
from .mcp_servers import enabled_servers, mcp_servers, unused_keys
from .project import Project

if TYPE_CHECKING:
    from tandem.langservers.manager import LanguageServers

IDLE_SECONDS = 15 * 60
_POLL_SECONDS = 1


class ChatResources:
    """They start when a run first needs them, and end when the chat has been idle for a while.

    A command in the background ends only with `close`.
    """

    def __init__(
        self, chat: Chat, project: Project, shell: ChatShell, jobs: ChatJobs, output: KeptOutput
    ) -> None:
        self._chat, self._scratch = chat, project.user_paths.for_sandbox(chat.id)
        self.shell, self.jobs, self.output = shell, jobs, output
        self.mcp = mcp_servers(project)
        self._languages: LanguageServers | None = None
        self._languages_made_for: object = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._closing: asyncio.Task[None] | None = None
        self._deletion_watch: asyncio.Task[None] | None = None

    @property
    def holds_servers(self) -> bool:
        """Whether closing would end a program. A mirror's copy can simply be made again."""
        return bool(self.mcp.in_use or self._languages or self.shell.is_busy)

    async def begin_run(self) -> None:
        self._stop_timer()
        if self._closing:
            await asyncio.shield(self._closing)

    def end_run(self) -> None:
        self._stop_timer()
        if self.holds_servers or self.shell.in_use:
            self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire)
        if self.shell.in_use:
            self._deletion_watch = asyncio.create_task(self._end_commands_once_deleted())

    async def mcp_tools(self, config: Config, warn: Callable[[str], None]) -> list[ExternalTool]:
        servers = enabled_servers(config.settings)
        for note in unused_keys(servers):
            warn(note)
        return await self.mcp.tools(servers, warn)

    async def language_servers(
        self,
        config: Config,
        view: ProjectView,
        warn: Callable[[str], None],
        may_read: Callable[[Path], bool],
    ) -> "LanguageServers | None":
        """Call it while the shell is lent."""
        # A server remembers the files that it was shown, so it must not outlive a change of rules.
        made_for = config.settings.lsp, config.rules
        if made_for != self._languages_made_for:
            await self._close_languages()
        if self._languages:
            await self._languages.begin_run(view, warn, may_read)
        elif config.settings.lsp:
            from tandem.langservers.manager import LanguageServers

            servers = [ServerConfig(n, s.command, s.files) for n, s in config.settings.lsp.items()]
            self._languages = LanguageServers(view, servers, warn, may_read)
            self._languages_made_for = made_for
        elif config.settings.lsp is None and self.shell.sandboxed:
            if not (found := find_servers(view.folders)):
                return None
            from tandem.langservers.manager import LanguageServers

            # These end with the run, so none holds on to old packages, folders or rules.
            confined = LanguageServers(view, found, warn, may_read, self.shell.start_helper)
            self.shell.before_return(confined.close)
            return confined
        return self._languages

    async def close(self) -> None:
        await self.begin_run()
        await self.shell.close()
        await self.jobs.close()
        await self._close_all()

    def _expire(self) -> None:
        self._closing = asyncio.create_task(self._close_all())

    def _stop_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._deletion_watch:
            self._deletion_watch.cancel()

    async def _end_commands_once_deleted(self) -> None:
        """Another process can delete the chat whenever it has no run going."""
        while self.shell.in_use:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(RecordingFailed):
                if not await self._chat.exists():
                    self._closing = asyncio.create_task(self._close_deleted())
                    return

    async def _close_deleted(self) -> None:
        await self.shell.close()
        await self._close_all()
        await asyncio.to_thread(remove_sandbox, self._scratch)

    async def _close_all(self) -> None:
        await asyncio.gather(self.mcp.close(), self._close_languages())
        if not self.shell.is_busy:
            await self.shell.close()

    async def _close_languages(self) -> None:
        servers, self._languages = self._languages, None
        if servers:
            await servers.close()
