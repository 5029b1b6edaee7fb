"""The client's unsaved text. The protocol cannot announce it, so Tandem asks before it matters."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import acp
from acp import RequestError, schema

from tandem.app.session import ChatSession
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Ending, Proposal
from tandem.workspace.apply.plan import EditFile, Operation, survives_an_editor
from tandem.workspace.buffer_bytes import is_saved
from tandem.workspace.buffers import Buffers, path_of, uri_of
from tandem.workspace.disk.files import read_state
from tandem.workspace.text.positions import Encoding, splice
from tandem_tools.contract import Reads, Result, Writes

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 10
_DIFF_CHARACTERS = 1_000_000


class ClientFiles:
    """Implements `workspace.editor.port.Editor`. Each file that it has asked for is a buffer."""

    encoding: Encoding = "utf-32"
    atomic = False
    reliable = True
    operations = frozenset({"create"})

    def __init__(
        self, client: acp.Client, offers: schema.FileSystemCapabilities | None, buffers: Buffers
    ) -> None:
        self.session_id = ""
        self._client, self._buffers = client, buffers
        self.can_read = bool(offers and offers.read_text_file)
        # Without reading, a write could be neither merged nor confirmed.
        self.can_write = bool(self.can_read and offers and offers.write_text_file)
        self._versions = count(1)

    def unsaved(self) -> Iterable[Path]:
        """The files that had unsaved text when they were last asked for."""
        for buffer in self._buffers:
            if not buffer.saved or not is_saved(buffer.text, buffer.saved.state, buffer.path):
                yield buffer.path

    async def refresh(self, paths: Iterable[Path]) -> None:
        if self.can_read:
            await asyncio.gather(*map(self._refresh, set(paths)))

    async def apply(self, operations: Sequence[Operation]) -> bool:
        edits = {each.uri: each for each in operations if isinstance(each, EditFile)}
        for uri in dict.fromkeys(each.uri for each in operations):
            if not await self._write(uri, edits.get(uri, EditFile(uri, None, []))):
                return False
        return True

    async def _write(self, uri: str, edit: EditFile) -> bool:
        path = path_of(uri)
        assert path
        before = self._buffers.get(path)
        await self._refresh(path)  # a write replaces the whole text, so nothing may be typed since
        buffer = self._buffers.get(path)
        if buffer is not before or (buffer is None and await asyncio.to_thread(path.exists)):
            return False
        text = buffer.text if buffer else ""
        for each in reversed(edit.edits):
            text = splice(text, each.start, each.end, each.text, self.encoding)
        try:
            await self._client.write_text_file(
                session_id=self.session_id, path=str(path), content=text
            )
        except (RequestError, ConnectionError) as error:
            log.info("the client did not write %s: %s", path, error)
            return False
        await self._refresh(path)
        return True

    async def _refresh(self, path: Path) -> None:
        text, uri, known = await self._read(path), uri_of(path), self._buffers.get(path)
        if text is None or await asyncio.to_thread(_belongs_on_disk, text, path):
            self._buffers.close(uri)
        elif known is None or known.text != text:
            self._buffers.set(uri, text, next(self._versions))

    async def _read(self, path: Path) -> str | None:
        """None if the client has no text for it, as for a binary file or one outside its root."""
        if await asyncio.to_thread(path.is_dir):
            return None
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                read = await self._client.read_text_file(session_id=self.session_id, path=str(path))
        except (RequestError, ConnectionError, TimeoutError, ValueError) as error:
            log.debug("the client did not read %s: %r", path, error)
            return None
        return read.content


def _belongs_on_disk(text: str, path: Path) -> bool:
    """Whether the file has no unsaved text, and has bytes that a client might not write back."""
    with suppress(OSError):
        disk = read_state(path)
        return bool(disk and not survives_an_editor(disk, path) and is_saved(text, disk, path))
    return True


class ClientToolCalls(Middleware):
    """Around each tool call: fetches the client's unsaved text, and notes the call's diff."""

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
