"""A terminal of its own, in tmux: keys go in, and the screen comes out."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from kit.needs import program
from kit.world import TANDEM

PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, folder, environment):
        self._program, self._folder, self._environment = program("tmux"), folder, environment
        # Not under tmp_path, which can be longer than a socket's name may be.
        self._socket = Path(tempfile.mkdtemp(prefix="tmux-")) / "socket"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._tmux("kill-server", check=False)
        shutil.rmtree(self._socket.parent)

    def start(self, *command, columns=100, rows=30):
        self._tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", self._folder, *command)

    def hang_up(self):
        self._tmux("kill-session")
        self.until(lambda: not self._tmux("list-sessions", check=False), "for it to end")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def paste(self, text):
        self._tmux("set-buffer", "--", text)
        self._tmux("paste-buffer", "-p")

    def resize(self, columns):
        self._tmux("resize-window", "-x", columns)

    def screen(self, *, colours=False, scrollback=False):
        return self._tmux("capture-pane", "-p", *["-e"] * colours, *["-S", "-"] * scrollback)

    def clear(self):
        self._tmux("send-keys", "-R", ";", "clear-history")

    def title(self):
        return self._tmux("display-message", "-p", "#{pane_title}").strip()

    def count_bells(self):
        self._tmux("set-hook", "-g", "alert-bell", "set-option -ag @bells x")

    def bells(self):
        return self._tmux("show-option", "-gqv", "@bells").count("x")

    def take_copies(self):
        self._tmux("set-option", "-g", "set-clipboard", "on")

    def copied(self):
        return self._tmux("show-buffer", check=False)

    def see(self, *texts):
        self.until(lambda: all(text in self.screen() for text in texts), f"to see {texts}")

    def see_no(self, text):
        self.until(lambda: text not in self.screen(), f"for {text!r} to go")

    def until(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := condition()):
            if time.monotonic() > deadline:
                pytest.fail(f"Waited in vain {what}. The screen:\n{self.screen()}", pytrace=False)
            time.sleep(0.05)
        return found

    def _tmux(self, *arguments, check=True):
        command = [self._program, "-u", "-f", "/dev/null", "-S", self._socket, *map(str, arguments)]
        done = subprocess.run(
            command, env=self._environment, capture_output=True, encoding="utf-8", check=check
        )
        return done.stdout


class Chat(Terminal):
    """`tandem`, the terminal chat."""

    def launch(self, *arguments, **size):
        self.start("sh", "-c", '"$@"; echo "exit $?"; sleep 60', "sh", TANDEM, *arguments, **size)
        self.see("· /help")

    def send(self, text):
        self.type(text)
        self.press("Enter")

    def pick(self, choice):
        """By its number, once the user has had the time to read it."""
        pattern = re.compile(rf"^[▸ ] (\d+)  {re.escape(choice)}", re.MULTILINE)
        number = self.until(lambda: pattern.search(self.screen()), f"for {choice!r}")[1]
        time.sleep(0.6)
        self.send(number)

    def until_idle(self):
        self.see_no("Esc stops")
