"""The 99th percentile of a code action's round trip while the server works, and while it rests."""

import time
from functools import partial

from kit.model import Call

from .rig.editor import Editor
from .rig.model import Streamed
from .rig.report import p99, timed, times
from .rig.worlds import LARGE, module, world_of

PAUSE_SECONDS = 0.003
IDLE_SAMPLES = 400


def measure(scratch):
    scripts = {
        "a reply of 1,000 words a second": [Streamed(3000, 0.001)],
        "Greps of 100,000 files": greps(r"= f\(\d+, 8{}\)", 3),
        # rg knows no look-behind, so Tandem searches by itself, as it does where there is no rg.
        "a Grep of 20,000 without rg": greps(r"(?<=, )8{}\)", 1, glob="package[12]??/*"),
    }
    with world_of(scratch, LARGE) as world, Editor(world) as editor:
        ask = partial(code_action, editor, opened(editor, world.root / module(0)))
        world.model.play(Call("Grep", pattern="v_000_000", path=module(0)))
        editor.run()
        for name, script in scripts.items():
            idle = [ask() for _ in range(IDLE_SAMPLES)]
            world.model.play(*script)
            run, busy = editor.start_run(), []
            while not editor.has_answer(run):
                busy.append(ask())
            editor.finish(run)
            idle += [ask() for _ in range(IDLE_SAMPLES)]
            yield times(f"During {name} / idle", p99(busy), p99(idle))


def greps(pattern, count, **more):
    return [Call("Grep", pattern=pattern.format(number), **more) for number in range(count)]


def opened(editor, path):
    document = {"uri": path.as_uri(), "languageId": "python", "version": 1}
    editor.notify("textDocument/didOpen", textDocument=document | {"text": path.read_text()})
    return path.as_uri()


def code_action(editor, uri):
    def ask():
        assert editor.request(
            "textDocument/codeAction",
            textDocument={"uri": uri},
            range={"start": {"line": 3, "character": 0}, "end": {"line": 9, "character": 0}},
            context={"diagnostics": []},
        )

    time.sleep(PAUSE_SECONDS)
    return timed(ask)
