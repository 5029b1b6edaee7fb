"""The user's side: a repository, an editor with buffers, a second editor, and a terminal."""

import asyncio
import subprocess
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from kit.editor import Editor
from tandem.workspace.buffers import path_of

_GIT_CONFIG = "[user]\nname = A\nemail = a@example.invalid\n[init]\ndefaultBranch = main\n"


class FileEditor(Editor):
    """It allows what the model asks for, and its buffers follow a rename or a deletion."""

    def __init__(self):
        super().__init__()
        self.saved = {}
        """Each buffer's text when it was last loaded or saved."""
        self.on_prompt = lambda prompt: next(
            (each.title for each in prompt.actions if each.title == "Allow once"), None
        )

    def load(self, path):
        buffer = self.open(path)
        self.saved[buffer.uri] = buffer.text

    def is_modified(self, buffer):
        return buffer.text != self.saved.get(buffer.uri)

    def save(self, buffer):
        if self.is_modified(buffer):
            path_of(buffer.uri).parent.mkdir(exist_ok=True)
            path_of(buffer.uri).write_text(buffer.text)
            self.saved[buffer.uri] = buffer.text
            document = types.TextDocumentIdentifier(buffer.uri)
            self.client.text_document_did_save(types.DidSaveTextDocumentParams(document))

    def reload(self, buffer):
        path = path_of(buffer.uri)
        if self.is_modified(buffer):
            return
        if not path.exists():
            self.close(buffer)
        elif (text := path.read_text()) != buffer.text:
            self.type(buffer, buffer.text, text)
            self.saved[buffer.uri] = text

    def apply(self, edit):
        for change in edit["documentChanges"]:
            if "kind" in change:
                self._change_file(change)
            elif not super().apply({"documentChanges": [change]}):
                return False
        return True

    def _change_file(self, change):
        uri = change.get("oldUri") or change["uri"]
        if buffer := self.buffers.get(uri):
            self.close(buffer)
        if change["kind"] == "delete":
            path_of(uri).unlink(missing_ok=True)
            return
        assert change["kind"] == "rename", change
        new = path_of(change["newUri"])
        new.parent.mkdir(exist_ok=True)
        path_of(uri).rename(new)
        if buffer:
            self.saved[self.open(new, buffer.text).uri] = self.saved.get(uri)


class Desk:
    def __init__(self, world, log):
        self.world, self._log = world, log
        (world.home / ".gitconfig").write_text(_GIT_CONFIG)

    async def start(self):
        self.editor, self.second = await asyncio.gather(self._serve(), self._serve())

    async def stop(self):
        await asyncio.gather(self.editor.stop(), self.second.stop())

    async def kill_server(self, *, keep_buffers=True):
        """The editor starts another, unless it has crashed too and lost its buffers."""
        old = self.editor
        old.process.kill()
        await old.process.wait()
        with suppress(Exception):
            await old.client.stop()
        self._log("kill -9")
        self.editor = await self._serve()
        if keep_buffers:
            self.editor.saved = old.saved
            for buffer in old.buffers.values():
                self.editor.open(path_of(buffer.uri), buffer.text)

    def git(self, commands):
        self._log(commands)
        world = self.world
        subprocess.run(commands, shell=True, cwd=world.root, env=world.env, capture_output=True)

    def disk(self):
        return {path: path.read_text() for path in sorted(self.world.root.rglob("*.txt"))}

    def buffers(self, *, modified_only=False):
        return {
            path_of(each.uri): each.text
            for each in self.editor.buffers.values()
            if not modified_only or self.editor.is_modified(each)
        }

    async def command(self, front, name, chat=None, **fields):
        """Whether it worked, and what was said. `front` is "editor", "second" or "terminal"."""
        if front == "terminal":
            ok, text = await self._in_terminal(name, chat, **fields)
        else:
            fields |= {"chat": chat} if chat else {"new": True}
            try:
                result = await getattr(self, front).command(name, fields)
            except JsonRpcException as error:
                assert error.code != -32603, f"{name} failed: {error}"
                result = {"ok": False, "text": error.message}
            assert result.get("reason") != "error", result["text"]
            ok, text = result.get("ok", True), result.get("text", "")
        self._log(f"{front}: {name} {chat} {fields} -> {text.strip()[-300:]}")
        return ok, text

    async def request(self, front, name, **fields):
        return await getattr(self, front).client.protocol.send_request_async(name, fields)

    async def _in_terminal(self, name, chat, paths=(), prompt="", attempts=1, wait=True):
        arguments = [chat, *paths]
        if name == "run":
            arguments = [prompt, "--attempts", str(attempts), *(["--chat", chat] if chat else [])]
        finished = await asyncio.to_thread(self.world.cli, name, *arguments)
        return finished.code == 0, finished.err

    async def _serve(self):
        editor = FileEditor()
        await editor.start(self.world.env, [self.world.root])
        return editor
