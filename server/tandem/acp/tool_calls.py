"""Around each tool call: fetches the client's unsaved text, and notes the call's diff."""

from pathlib import Path

from acp import schema

from tandem.app.session import ChatSession
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Ending, Proposal
from tandem_tools.contract import Reads, Result, Writes

from .client_files import ClientFiles

_DIFF_CHARACTERS = 1_000_000


class ClientToolCalls(Middleware):
    def __init__(
        self,
        session: ChatSession,
        files: ClientFiles,
        diffs: dict[str, list[schema.FileEditToolCallContent]],
    ) -> None:
        """Each call's changes are put in `diffs`, under its id."""
        self._session, self._files, self._diffs = session, files, diffs

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        named = [effect.path for effect in call.effects if isinstance(effect, Reads | Writes)]
        await self._files.refresh([*named, *self._files.unsaved()])
        written = [effect.path for effect in call.effects if isinstance(effect, Writes)]
        before = {path: await self._session.text_in_view(path) for path in written}
        result = await proceed()
        after = {path: await self._session.text_in_view(path) for path in written}
        self._diffs[call.call] = [
            diff(path, before[path], after[path])
            for path in written
            if _shows(before[path], after[path])
        ]
        return result

    async def on_answer(self, answer: str) -> str | None:
        """The checks for conflicts and `verify` come next, and must see the latest typing."""
        await self._refresh_staged()
        return None

    async def after_run(self, ending: Ending) -> Ending:
        await self._refresh_staged()
        return ending

    async def _refresh_staged(self) -> None:
        await self._files.refresh(
            [*await self._session.edits.staged_paths(), *self._files.unsaved()]
        )


def diff(path: Path, old: str | None, new: str | None) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(
        type="diff", path=str(path), old_text=old, new_text=new or ""
    )


def _shows(old: str | None, new: str | None) -> bool:
    return old != new and len(old or "") + len(new or "") <= _DIFF_CHARACTERS
