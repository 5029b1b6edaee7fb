"""A pretend editor with versioned buffers, speaking real LSP to a real `tandem serve`."""

import asyncio
import inspect
import re
from dataclasses import dataclass
from types import SimpleNamespace
from uuid import uuid4

from lsprotocol import converters, types
from pytest_lsp import client_capabilities, make_test_lsp_client

from kit.world import TANDEM, after

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_plain = converters.get_converter().unstructure


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.01)


@dataclass
class Buffer:
    uri: str
    text: str
    version: int = 1


class Editor:
    """`on_prompt` picks a title, `on_edit` may stand in for applying, and `on_tool` runs a tool."""

    def __init__(self, program=(TANDEM,)):
        self._program = program
        self.client = make_test_lsp_client()
        self.reset()
        features = {
            types.WORKSPACE_APPLY_EDIT: self._edit,
            types.WINDOW_SHOW_MESSAGE_REQUEST: self._prompt,
            "tandem/event": lambda event: self.events.append(event),
            "tandem/callTool": lambda call: self.on_tool(call),
        }
        self.client.protocol.fm.features.update(features)

    def reset(self):
        self.buffers, self.prompts, self.edits, self.events = {}, [], [], []
        self.on_prompt, self.on_edit, self.on_tool = lambda prompt: None, self.apply, None
        self.client.messages.clear()
        self.client.shown_documents.clear()
        self.client.progress_reports.clear()

    async def start(self, env, folders, *, capabilities=None, encoding="utf-16", options=None):
        if capabilities is None:
            capabilities = client_capabilities("visual-studio-code")
            capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
        self.encoding, self._loop = encoding, asyncio.get_running_loop()
        await self.client.start_io(*self._program, "serve", env=env)
        await self.client.initialize_session(
            types.InitializeParams(
                capabilities,
                workspace_folders=[_folder(each) for each in folders],
                initialization_options=options,
            )
        )

    async def stop(self):
        await self.client.shutdown_session()
        await self.client.stop()

    @property
    def process(self):
        return self.client._server

    def change_folders(self, added=(), removed=()):
        change = types.WorkspaceFoldersChangeEvent([*map(_folder, added)], [*map(_folder, removed)])
        self.client.workspace_did_change_workspace_folders(
            types.DidChangeWorkspaceFoldersParams(change)
        )

    def open(self, path, text=None, *, uri=None):
        text = path.read_bytes().decode() if text is None else text
        buffer = Buffer(uri or path.as_uri(), text)
        self.buffers[buffer.uri] = buffer
        item = types.TextDocumentItem(buffer.uri, "python", buffer.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return buffer

    def close(self, buffer):
        del self.buffers[buffer.uri]
        document = types.TextDocumentIdentifier(buffer.uri)
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    def type(self, buffer, old, new):
        start = buffer.text.rindex(old)
        self._splice(buffer, start, start + len(old), new)

    async def command(self, name, *arguments):
        params = types.ExecuteCommandParams(f"tandem.{name}", list(arguments))
        return await self.client.workspace_execute_command_async(params)

    async def run(self, prompt="Do it.", **fields):
        return await self.command("run", {"prompt": prompt, "wait": True, **fields})

    def meanwhile(self, action, step):
        """A step of a model's script, before which the server has taken in all of `action`."""

        async def act():
            outcome = action()
            if inspect.isawaitable(outcome):
                await outcome
            await self.command("status")

        return after(lambda: asyncio.run_coroutine_threadsafe(act(), self._loop).result(), step)

    async def actions(self, buffer, line=0, *, to=None, diagnostics=(), only=None):
        start = types.Position(line, 0)
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(buffer.uri),
            types.Range(start, types.Position(*to) if to else start),
            types.CodeActionContext(list(diagnostics), only),
        )
        # Sent plain, since lsprotocol takes a code action that has a command for a command.
        protocol, request = self.client.protocol, uuid4().hex
        answer = protocol.send_request(types.TEXT_DOCUMENT_CODE_ACTION, params, msg_id=request)
        del protocol._result_types[request]
        return [SimpleNamespace(**each) for each in await asyncio.wrap_future(answer)]

    async def action(self, buffer, words, line=0, **context):
        async def offered():
            actions = await self.actions(buffer, line, **context)
            return next((each for each in actions if words in each.title), None)

        return await until(offered)

    async def pick(self, action):
        name, arguments = action.command["command"], action.command["arguments"]
        return await self.command(name.removeprefix("tandem."), *arguments)

    def diagnostics(self, buffer):
        return [each.message for each in self.client.diagnostics.get(buffer.uri, ())]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    def apply(self, edit):
        changes = edit.get("documentChanges") or [
            {"textDocument": {"uri": uri}, "edits": edits} for uri, edits in edit["changes"].items()
        ]
        for change in changes:
            buffer = self.buffers[change["textDocument"]["uri"]]
            if change["textDocument"].get("version") not in (None, buffer.version):
                return False
            for each in reversed(change["edits"]):
                start, end = (self._offset(buffer.text, each["range"][s]) for s in ("start", "end"))
                self._splice(buffer, start, end, each["newText"])
        return True

    def _edit(self, params):
        self.edits.append(_plain(params.edit))
        return types.ApplyWorkspaceEditResult(self.on_edit(self.edits[-1]))

    async def _prompt(self, params):
        self.prompts.append(params)
        title = self.on_prompt(params)
        title = await title if inspect.isawaitable(title) else title
        return title and types.MessageActionItem(title)

    def _splice(self, buffer, start, end, new):
        span = types.Range(self._position(buffer.text, start), self._position(buffer.text, end))
        buffer.text = buffer.text[:start] + new + buffer.text[end:]
        buffer.version += 1
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(buffer.version, buffer.uri),
                [types.TextDocumentContentChangePartial(span, new)],
            )
        )

    def _position(self, text, offset):
        codec, size = _UNITS[self.encoding]
        *before, line = re.split(r"\r\n|\r|\n", text[:offset])
        return types.Position(len(before), len(line.encode(codec)) // size)

    def _offset(self, text, position):
        codec, size = _UNITS[self.encoding]
        starts = [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))]
        start = starts[position["line"]]
        return start + len(text[start:].encode(codec)[: position["character"] * size].decode(codec))


def _folder(path):
    return types.WorkspaceFolder(path.as_uri(), path.name)
