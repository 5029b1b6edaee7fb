"""One day's commands through each front end, on real code: one package, and all that are installed.

Each runs once, so a figure includes what it loads the first time. The terminal is polled, which
adds up to 60 ms, and the command line pays for a launch each time.
"""

import shutil
import subprocess
import sysconfig
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from editors.terminal import Chat
from kit.acp_client import Client
from kit.model import Call, MockModel
from kit.world import World, bash, edit, read

from .rig.editor import Editor
from .rig.report import Row, timed

FILE = "pygls/uris.py"
TOUCH_MANY = "git grep -lz 'import logging' | xargs -0 sed -i '$ a # seen'"
WORK = [
    [Call("Grep", pattern="def to_fs_path"), Call("Glob", pattern="**/uris.py"), read(FILE)],
    edit(FILE, "def to_fs_path", "def to_path"),
    bash(TOUCH_MANY),
    "Changed.",
]
# What is typed, the same on the command line, the model's replies, and what the user then sees.
DAY = [
    ("Change it.", ["run", "Change it."], WORK, "Changed."),
    ("And now?", ["run", "--chat", "last", "And now?"], ["All is well."], "All is well."),
    ("/diff", ["diff"], [], "diff --git"),
    ("/verify", ["verify"], [], "passed"),
    ("/code-review", ["review"], ["No faults."], "No faults."),
    ("/context", ["context"], [], "ools"),
    ("/compact", ["compact"], [], "summary"),
    ("/apply", ["apply"], [], "Applied"),
    ("/undo", ["undo"], [], "Undid"),
    ("/restore", ["restore"], [], "taged"),
    (
        "Commit it.",
        ["run", "--chat", "last", "Commit it."],
        [bash("git commit -qam second"), "Committed."],
        "Committed.",
    ),
    ("/rewind 2", ["rewind", "--run", "2"], [], "as things stood"),
]


def measure(scratch):
    for name, only in (("small", "pygls"), ("large", "")):
        root = repository(scratch / name, only)
        git = partial(subprocess.check_output, cwd=root, text=True)
        files, first = git(["git", "ls-files"]).count("\n"), git(["git", "rev-parse", "HEAD"])
        columns = []
        for front_end in (command_line, terminal, editor, acp):
            with MockModel() as model, front_end(world_at(root, scratch, model)) as send:
                columns.append([step(model, send, *each) for each in DAY])
            git(["git", "reset", "-q", "--hard", first.strip()])
        print(f"  {files:,} files. The slowest, then: command line, terminal, editor, ACP")
        for (typed, *_), seconds in zip(DAY, zip(*columns, strict=True), strict=True):
            detail = ", ".join(f"{each * 1000:,.0f}" for each in seconds)
            yield Row(typed, max(seconds) * 1000, "{:,.0f} ms", detail)


def repository(root, only):
    source = Path(sysconfig.get_path("purelib"), only)
    skipped = shutil.ignore_patterns("__pycache__", "*.so", "*.so.*", "*.js", ".gitignore")
    shutil.copytree(source, root / only, ignore=skipped)
    identity = "git config user.name a && git config user.email a@example.invalid"
    line = f"git init -q && {identity} && git add . && git -c gc.auto=0 commit -qm first"
    subprocess.run(f"{line} && git config gc.auto 0", shell=True, cwd=root, check=True)
    return root


def world_at(root, scratch, model):
    world = World(Path(tempfile.mkdtemp(dir=scratch)), model)
    world.root = root
    world.configure(verify="true", permissions={"allow": ["unsandboxed(git commit *)"]})
    return world


def step(model, send, typed, words, replies, shown):
    model.play(*replies)
    return timed(partial(send, typed, words, shown))


@contextmanager
def command_line(world):
    def send(typed, words, shown):
        process = world.spawn(*words, stderr=subprocess.STDOUT)
        output = process.communicate()[0].decode(errors="replace")
        assert process.returncode == 0 and shown in output, output

    yield send


@contextmanager
def terminal(world):
    with Chat(world.root, world.env) as chat:
        chat.launch()

        def send(typed, words, shown):
            chat.clear()
            chat.send(typed)
            chat.until(lambda: shown in chat.screen(scrollback=True), f"for {shown!r}")
            chat.until_idle()

        yield send


@contextmanager
def editor(world):
    with Editor(world) as client:
        chat = {}

        def send(typed, words, shown):
            if words[0] == "run":
                chat["chat"] = client.run(prompt=typed, new=not chat, **chat)["chat"]
            elif words[0] == "review":
                client.command("review", wait=True, **chat)
            else:
                client.command("send", text=typed, **chat)

        yield send


@contextmanager
def acp(world):
    with closing(Client(world)) as client:
        client.check = lambda *_, **__: None  # the schema would take longer than the agent
        client.new()
        yield lambda typed, words, shown: client.prompt(typed)
