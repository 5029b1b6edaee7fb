"""A rewind against opening the chat, and four attempts against one."""

import time
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from kit.model import MockModel
from kit.world import World, bash, edit, write

from .rig.editor import Editor
from .rig.report import in_turn, timed, times
from .rig.worlds import world_of

STEPS = 1000
THINKING_SECONDS = 1


def measure(scratch):
    yield rewind(scratch)
    yield attempts(scratch)


def rewind(scratch):
    """Both in a server that is running, so that its launch hides nothing."""
    with world_of(scratch) as world, Editor(world) as editor:
        world.model.play(*(write(f"new{n % 50}.py", f"turn = {n}\n") for n in range(STEPS)))
        chat = editor.run()["chat"]

        def open_chat():
            assert len(editor.request("tandem/transcript", chat=chat)) > STEPS

        def go_back():
            arguments = [{"chat": chat, "run": 1, "step": STEPS - 1}]
            editor.request("workspace/executeCommand", command="tandem.rewind", arguments=arguments)

        both = in_turn(5, partial(timed, go_back), partial(timed, open_chat))
    return times("A rewind in a chat of 1,000 steps / opening it", *both)


def attempts(scratch):
    steps = [bash("cat shop.py"), edit("shop.py", "20", "25"), "Raised it."]

    def think(request):
        time.sleep(THINKING_SECONDS)
        return steps[sum(message["role"] == "assistant" for message in request.messages)]

    with MockModel() as model:
        model.otherwise = think
        world = World(Path(mkdtemp(dir=scratch)), model)
        world.configure(sandbox="require", verify="grep -q 25 shop.py", prove=True)
        world.save("shop.py", "TAX = 20\n")

        def run(count):
            assert world.cli("run", "--json", "--attempts", count, "Fix it.").lines[-1]["proven"]

        both = in_turn(3, partial(timed, partial(run, "4")), partial(timed, partial(run, "1")))
    return times("Four attempts / one, with a model that waits 1 s a step", *both)
