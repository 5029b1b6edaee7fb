"""A scratch project and home beside a scripted model, and the ways to run Tandem on them."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from kit.model import Call

TANDEM = str(Path(sys.executable).with_name("tandem"))
KEY = "sk-test-0123456789"


def read(path, **more):
    return Call("Read", file_path=path, **more)


def edit(path, old, new):
    return Call("Edit", file_path=path, old_string=old, new_string=new)


def write(path, content):
    return Call("Write", file_path=path, content=content)


def bash(command, **more):
    return Call("Bash", command=command, **more)


def after(action, step):
    """A step of the script that first does `action`, as if while the model was thinking."""

    def play(request):
        action()
        return step

    return play


def numbered(count, word="line"):
    return "".join(f"{word}_{n} = 'an ordinary line of code'\n" for n in range(1, count + 1))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def environment(home):
    return {
        "HOME": str(home),
        "XDG_CONFIG_HOME": str(home / "config"),
        "XDG_STATE_HOME": str(home / "state"),
        "OPENAI_API_KEY": KEY,
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",  # never the developer's own
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
    }


@dataclass
class Finished:
    code: int
    out: bytes
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


class World:
    def __init__(self, folder, model):
        self.root, self.home = folder / "project", folder / "home"
        self.state = self.home / "state" / "tandem"
        self.config_file = self.home / "config" / "tandem" / "config.toml"
        self.root.mkdir()
        self.config_file.parent.mkdir(parents=True)
        self.model, self.program = model, [TANDEM]
        self.env = environment(self.home)
        self.settings = {"model": "openai/mock", "api_base": f"{model.url}/v1"}
        self.settings["lsp"] = False  # or what is installed here would change the runs
        self.configure()

    def configure(self, **settings):
        self.settings |= settings
        self.config_file.write_text(
            "".join(f"{k} = {_toml(v)}\n" for k, v in self.settings.items())
        )

    def save(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def text(self, name):
        path = self.root / name
        return path.read_bytes().decode() if path.exists() else None

    def result(self, step):
        """What the calls of that step of the script, counted from 0, gave back."""
        return "\n".join(self.model.requests[step + 1].results)

    def spawn(self, *args, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.program, *args]
        return subprocess.Popen(command, cwd=self.root, env=self.env, **pipes | streams)

    def cli(self, *args, stdin=b""):
        process = self.spawn(*args, stdin=subprocess.PIPE)
        out, err = process.communicate(stdin, timeout=120)
        assert b"Traceback" not in err, err.decode()
        return Finished(process.returncode, out, err.decode())


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value)
