"""What a user does in each editor, as keys. Nothing reaches into the editor from behind."""

import re
import time

from kit.needs import program


class Editor:
    def __init__(self, terminal, user):
        self.terminal, self.user = terminal, user
        self.press, self.type = terminal.press, terminal.type
        self.see, self.see_no, self.until = terminal.see, terminal.see_no, terminal.until
        self.screen = terminal.screen

    def act(self, title):
        """Pick a code action, looking again until it is on offer."""
        self.until(lambda: self._try_action(title), f"for the action {title!r}")

    def open(self, *names):
        self.configure()
        self.launch(*names)

    def _match(self, pattern):
        return self.until(lambda: re.search(pattern, self.screen(), re.M), f"to see {pattern}")


class Neovim(Editor):
    error_mark = "E:1"

    def configure(self):
        self.user.configure(".config/nvim/plugin/tandem.lua", self.user.printed_config("neovim"))

    def launch(self, *names):
        self.terminal.start(program("nvim"), *names)
        self.see(names[0])

    def visit(self, name):
        self.type(f":edit {name}\r")

    def go_to_line(self, number):
        self.type(f"{number}G")

    def save_all(self):
        self.type(":wa\r")

    def use_pylsp(self):
        self.user.install("pylsp")
        self.user.configure(
            ".config/nvim/init.lua",
            "vim.lsp.config('pylsp', { cmd = { 'pylsp' }, filetypes = { 'python' } })\n"
            "vim.lsp.enable('pylsp')\n",
        )

    def start_line(self, where):
        self.type({"top": "ggO", "bottom": "Go"}[where])

    def start_typing(self):
        self.type("i")

    def stop_typing(self):
        self.see("-- INSERT --")
        self.press("C-\\", "C-n")
        self.see_no("-- INSERT --")

    def prompt(self, text):
        self.type(f":Tandem {text}\r")

    def hover(self, text):
        self.see("Tandem would write")
        self.type("K")
        self.see(text)

    def complete(self):
        pass

    def review(self):
        self.type(":Tandem! /code-review\r")

    def open_chat(self):
        self.type(":Tandem\r")

    def close_window(self):
        self.type(":bdelete\r")

    def save(self):
        self.type(":w\r")

    def choose(self, choice):
        self.type(self._match(rf"^(\d+): {choice}")[1] + "\r")
        self.see_no("Type number and")

    def _try_action(self, title):
        self.type(":echo\r")
        self.see_no("No code actions")
        self.type("gra")
        if self._match("Type number and|No code actions|not supported")[0] != "Type number and":
            return False
        found = re.search(rf"^(\d+): Tandem: {re.escape(title)}", self.screen(), re.M)
        self.type(f"{found[1]}\r" if found else "q")
        self.see_no("Code actions:")
        return found


class Helix(Editor):
    error_mark = "● 1"

    def configure(self):
        parts = re.split(r"^# --- ~/(\S+) ---$", self.user.printed_config("helix"), flags=re.M)
        for path, text in zip(parts[1::2], parts[2::2], strict=True):
            self.user.configure(path, text)

    def launch(self, *names):
        self.terminal.start(program("hx"), *names)
        self.see(names[0], "NOR")
        self.until(self._is_attached, "for Tandem to start")

    def visit(self, name):
        self.type(f":open {name}\r")

    def go_to_line(self, number):
        self.type(f"{number}gg")

    def save_all(self):
        self.type(":wa\r")

    def use_pylsp(self):
        self.user.install("pylsp")

    def start_line(self, where):
        self.type({"top": "ggO", "bottom": "geo"}[where])

    def start_typing(self):
        self.type("i")

    def stop_typing(self):
        self.see(" INS ")
        self.press("Escape")
        self.see_no(" INS ")

    def prompt(self, text):
        self.type(f" tt{text}\r")

    def hover(self, text):
        self.see("Tandem would write")
        self.type(" k")
        self.see(text)
        self.press("Escape")
        self.see_no(text)

    def complete(self):
        pass

    def review(self):
        self.type(" tr")

    def open_chat(self):
        self.type(" tc")

    def close_window(self):
        self.type(":buffer-close!\r")

    def save(self):
        self.type(":w\r")

    def choose(self, choice):
        self.act(choice)

    def _try_action(self, title):
        self.type(":")  # this clears the status line
        self.see("write-quit-all")
        self.press("C-c")
        self.see_no("write-quit-all")
        self.type(" a")
        # The server's next message can replace "No code actions" before it is seen.
        give_up = time.monotonic() + 10
        self.until(
            lambda: (
                self._menu() or "No code actions" in self.screen() or time.monotonic() > give_up
            ),
            "for the menu",
        )
        found = [row for row, text in enumerate(self._menu()) if text.startswith(title)]
        if found:
            self.press(*["Down"] * found[0], "Enter")
        elif self._menu():
            self.press("C-c")
        self.until(lambda: not self._menu(), "for the menu to close")
        return found

    def _is_attached(self):
        self.type(":lsp-workspace-command tandem.pau")
        self.see("command tandem.pau")
        completes = "tandem.pause" in self.screen()
        self.press("C-c")
        self.see_no("command tandem.pau")
        return completes

    def _menu(self):
        above_the_status = "\n".join(self.screen().splitlines()[:-2])
        return re.findall(r" Tandem: (.*)", above_the_status)


class Emacs(Editor):
    error_mark = "!!"

    def configure(self):
        self.user.configure(".emacs.d/init.el", self.user.printed_config("emacs"))
        # Compiling Emacs's own libraries in the background would take both cores.
        self.user.configure(".emacs.d/early-init.el", "(setq native-comp-jit-compilation nil)")

    def launch(self, *names):
        self.terminal.start(program("emacs"), "--no-window-system", "--no-splash", *names)
        self.see("[eglot:project")

    def visit(self, name):
        self.press("C-x", "C-f", "C-a", "C-k")
        self.type(f"{self.user.project / name}\r")
        self.until(lambda: re.search(rf" {name} .*\[eglot:project", self.screen()), "for Eglot")

    def go_to_line(self, number):
        self.press("M-g", "g")
        self.type(f"{number}\r")

    def save_all(self):
        self.press("C-u", "C-x", "s")

    def use_pylsp(self):
        self.user.install("pylsp")
        self.user.install("rass")

    def start_line(self, where):
        self.press(*{"top": ["M-<", "C-o"], "bottom": ["M->"]}[where])

    def start_typing(self):
        pass

    def stop_typing(self):
        pass

    def prompt(self, text):
        self.press("C-c", "t", "t")
        self.type(f"{text}\r")

    def hover(self, text):
        self.press("C-f")
        self.see("Tandem has staged")
        self.press("C-h", ".")
        self.see(text)

    def complete(self):
        self.press("M-x")
        self.type("completion-at-point\r")

    def review(self):
        self.press("C-c", "t", "r")

    def open_chat(self):
        self.press("C-c", "t", "c")

    def close_window(self):
        self.press("C-x", "4", "0")

    def save(self):
        self.press("C-x", "C-s")

    def choose(self, choice):
        question = self._match(rf"^.*{choice}.* \(default")[0]
        self.type(f"{choice}\r")
        self.see_no(question)

    def _try_action(self, title):
        self.press("M-x")  # this clears the echo area
        self._match("^M-x")
        self._quit()
        self.press("C-c", "t", "a")
        if self._match("Pick an action|No code actions")[0] == "No code actions":
            return False
        self.type("?")
        self.see("possible completion")
        found = f"Tandem: {title}" in self.screen().partition("possible completion")[2]
        if found:
            listed = self.screen().partition("possible completion")[2]
            fitting = re.findall(rf"Tandem: {re.escape(title)}.*?(?=  |\t|$)", listed, re.M)
            whole = min(fitting, key=len)
            self.type(f"{whole}\r".replace("?", "\x11?"))
        else:
            self._quit()
        self.see_no("Pick an action")
        return found

    def _quit(self):
        """Emacs drops the keys that were typed ahead of a quit."""
        self.press("C-]")
        self.until(lambda: not re.search("^M-x|Pick an action", self.screen(), re.M), "to quit")
