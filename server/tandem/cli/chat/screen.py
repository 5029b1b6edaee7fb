"""The bottom of the terminal, which is redrawn, and the keys. All above it is plain scrollback."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from prompt_toolkit import ANSI, Application
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, Filter, has_completions
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    CompletionsMenu,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput, ConditionalProcessor, PasswordProcessor
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from .escape_sequences import UnknownSequences, keys_of
from .menus import Menus

_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "reverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
    }
)
_DRAFT_LINES = 10
_ALT_KEY_SECONDS = 0.15


class Chat(Protocol):
    """What the screen shows, and tells."""

    def unfinished_reply(self) -> list[str]: ...
    def above_draft(self) -> list[str]: ...
    def below_draft(self) -> list[str]: ...
    def submit(self, text: str, begun_at: float) -> None: ...
    def leave(self) -> None: ...
    def stop(self) -> bool:
        """Whether there was something to stop."""
        ...


class Screen:
    def __init__(self, chat: Chat, menus: Menus, completer: Completer, history: History) -> None:
        self._chat, self._menus = chat, menus
        self._line: asyncio.Future[str] | None = None
        """Set while the draft is the answer to `read_line`, and no message."""
        self._hides_draft = False
        self._draft = Buffer(
            completer=completer,
            complete_while_typing=Condition(lambda: self._line is None),
            history=history,
            tempfile_suffix=".md",
            on_text_changed=self._draft_changed,
        )
        self._begun_at: float | None = None
        self._unwritten: list[str] = []
        self._editing: asyncio.Future[None] | None = None
        """Another program has the terminal."""
        self._leaves_at_ctrl_c = False
        self._app = Application[None](
            self._layout(),
            _STYLE,
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=0.03,
        )
        self._app.timeoutlen = self._app.ttimeoutlen = _ALT_KEY_SECONDS

    async def run(self) -> None:
        """Until `leave`, or the end of the input."""
        try:
            await self._app.run_async(set_exception_handler=False)
        except EOFError:
            pass
        finally:
            self.flush()

    def leave(self) -> None:
        if self._app.is_running and not self._app.is_done:
            self._app.exit()

    def redraw(self) -> None:
        self._app.invalidate()

    def offer_draft(self, text: str) -> None:
        """Put text into the draft, unless the user has begun another."""
        if not self._draft.text:
            self._draft.insert_text(text, fire_event=False)

    def remember(self, text: str) -> None:
        """Put a prompt that was not typed here in the history."""
        self._draft.history.append_string(text)
        self._draft.reset(self._draft.document)

    async def read_line(self, start: str = "", *, is_secret: bool = False) -> str:
        """Empty if the user goes back. It is not kept in the history."""
        earlier = self._draft.document
        self._line, self._hides_draft = asyncio.get_running_loop().create_future(), is_secret
        self._draft.reset(Document(start))
        try:
            return await self._line
        finally:
            self._line, self._hides_draft = None, False
            self._draft.reset(earlier)
            self.redraw()

    async def run_tandem(self, *words: str) -> None:
        """Lend the terminal to another of Tandem's commands."""

        def run() -> None:
            subprocess.run([sys.executable, "-P", "-m", "tandem", *words], check=False)

        self.flush()
        self._editing = asyncio.ensure_future(run_in_terminal(run, in_executor=True))
        await self._editing
        self.flush()

    def control(self, sequence: str) -> None:
        """Send the terminal an escape sequence that draws nothing."""
        with suppress(OSError):  # it has hung up
            self._app.output.write_raw(sequence)
            self._app.output.flush()

    def write(self, lines: Sequence[str]) -> None:
        if not self._unwritten:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unwritten += lines

    def flush(self) -> None:
        """Not through `run_in_terminal`: that leaves raw mode, and keys typed then are garbled."""
        if not self._unwritten or (self._editing and not self._editing.done()):
            return
        lines, self._unwritten = self._unwritten, []
        output, is_drawn = self._app.output, self._app.is_running
        if is_drawn:
            self._app.renderer.erase()
            output.enable_bracketed_paste()  # erasing turned it off
        output.write_raw("".join(f"{line}\r\n" for line in lines))
        output.flush()
        self.redraw()

    def _layout(self) -> Layout:
        search = SearchToolbar()
        hidden = ConditionalProcessor(PasswordProcessor(), Condition(lambda: self._hides_draft))
        draft = Window(
            BufferControl(
                self._draft,
                [hidden, BeforeInput("> ", "bold")],
                search_buffer_control=search.control,
            ),
            height=Dimension(max=_DRAFT_LINES),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, wraps: "  " if line or wraps else "",
        )
        below = ConditionalContainer(_lines(self._chat.below_draft), ~has_completions)
        parts = [_lines(self._above_draft), draft, search, CompletionsMenu(8), below]
        return Layout(HSplit(parts), focused_element=draft)

    def _above_draft(self) -> list[str]:
        """If the terminal is too low for all of it, the menu matters most."""
        menu, status = self._menus.lines(), self._chat.above_draft()
        room = self._app.output.get_size().rows - min(self._draft.document.line_count, 4) - 4
        parts = [self._chat.unfinished_reply(), status, menu]
        lines = [line for part in parts if part for line in ("", *part)]
        return [*lines[-max(room, 1) :], ""]

    def _draft_changed(self, draft: Buffer) -> None:
        self._menus.selected, self._leaves_at_ctrl_c = None, False
        self._begun_at = (self._begun_at or time.monotonic()) if draft.text else None

    def _keys(self) -> KeyBindings:
        keys, menus, draft = KeyBindings(), self._menus, self._draft
        sequences = UnknownSequences()
        sequences.bind(keys)
        in_draft = Condition(lambda: self._app.current_buffer is draft) & ~sequences.is_reading
        in_line = in_draft & Condition(lambda: self._line is not None)
        has_menu = in_draft & Condition(lambda: bool(menus))
        in_menu = has_menu & Condition(lambda: menus.selected is not None)
        is_empty = in_draft & Condition(lambda: not draft.text)

        def bind(action: Callable[[], object], *names: str, when: Filter = in_draft) -> None:
            def handle(event: KeyPressEvent) -> None:
                action()

            for name in names:
                keys.add(*name.split(), filter=when)(handle)

        @keys.add("enter", filter=in_draft)
        def _(event: KeyPressEvent) -> None:
            if meant := keys_of(event.data[1:]):  # prompt_toolkit takes xterm's Shift+Enter for it
                event.key_processor.feed_multiple(meant, first=True)
            else:
                self._enter()

        bind(lambda: draft.insert_text("\n"), "c-j", "escape enter")
        bind(self._complete, "tab")
        bind(self._escape, "escape", "escape escape")
        bind(self._interrupt, "c-c", "<sigint>")
        bind(self._chat.leave, "c-d", when=is_empty)
        bind(self._edit, "c-g", "c-x c-e")
        bind(self._suspend, "c-z", when=Condition(lambda: sys.platform != "win32"))
        bind(lambda: menus.move(1), "tab", when=has_menu & is_empty)
        bind(lambda: menus.move(-1), "s-tab", when=has_menu & ~has_completions)
        bind(lambda: menus.move(1), "down", "tab", when=in_menu)
        bind(lambda: menus.move(-1), "up", when=in_menu)
        bind(menus.confirm, "enter", when=in_menu)
        bind(lambda: self._end_line(draft.text.strip()), "enter", when=in_line)
        bind(lambda: self._end_line(""), "escape", "c-c", when=in_line)
        return keys

    def _end_line(self, text: str) -> None:
        if self._line and not self._line.done():
            self._line.set_result(text)

    def _enter(self) -> None:
        draft = self._draft
        state = draft.complete_state
        if state and state.current_completion and not draft.text.startswith("/"):
            draft.insert_text(" ")  # that only accepts the file's name
        elif draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        elif draft.text.strip():
            text, begun_at = draft.text, self._begun_at or 0
            draft.reset(append_to_history=not text.strip().isdecimal())
            self._begun_at = None
            self._chat.submit(text, begun_at)

    def _complete(self) -> None:
        if self._draft.complete_state:
            self._draft.complete_next()
        else:
            self._draft.start_completion(select_first=True)

    def _escape(self) -> None:
        if self._menus.stop_browsing():
            pass
        elif self._menus.selected is not None:
            self._menus.selected = None
        elif self._draft.complete_state:
            self._draft.cancel_completion()
        elif not self._chat.stop():
            self._menus.dismiss()

    def _interrupt(self) -> None:
        if self._draft.text:
            self._draft.reset(append_to_history=True)
            self._begun_at = None
        elif self._leaves_at_ctrl_c:
            self._chat.leave()
        elif not self._chat.stop():
            self._leaves_at_ctrl_c = True
            self.write(["", "Press Ctrl+C again to leave."])

    def _edit(self) -> None:
        self._editing = self._draft.open_in_editor()
        self._editing.add_done_callback(lambda _: self.flush())

    def _suspend(self) -> None:
        self._app.suspend_to_background()


def _lines(get: Callable[[], list[str]]) -> Window:
    return Window(FormattedTextControl(lambda: ANSI("\n".join(get()))), dont_extend_height=True)
