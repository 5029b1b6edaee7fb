"""How much is sent to the model."""

from kit.world import edit, read

from .rig.editor import Editor
from .rig.report import Row, sizes
from .rig.worlds import line, module, world_of

BYTES = "{:,.0f} B"


def measure(scratch):
    with world_of(scratch) as world, Editor(world) as editor:
        editor.run()
        yield Row("First request", world.model.exchanges[0].size, BYTES)

        everything = reread(world, editor, fresh=True)
        sent = reread(world, editor)
        copies = world.model.last_request.count(line(0, 60).strip().encode())
        yield sizes("Five reads of a file and an edit / each read sent whole", sent, everything)
        yield Row("Copies of an unchanged line after them", copies, "{}")

        whole = first_requests(world, editor)
        yield Row("Largest first request in a chat of 100 runs", max(whole), BYTES)
        world.configure(history="digest")
        sealed = first_requests(world, editor)
        yield Row("The same, with a digest", max(sealed), BYTES)


def first_requests(world, editor):
    chat, openings = None, []
    for number in range(1, 101):
        world.model.play(read(module(number)), f"Module {number} sets 200 values. " * 10)
        chat = editor.run(prompt=f"What is in module {number}?", chat=chat)["chat"]
        openings.append(world.model.exchanges[0].size)
    return openings


def reread(world, editor, **how):
    name = module(0)
    world.model.play(
        read(name, **how),
        edit(name, line(0, 150), "changed\n"),
        read(name, **how),
        read(name, offset=50, limit=120, **how),
        read(name, **how),
        read(name, **how),
    )
    editor.run()
    return sum(exchange.size for exchange in world.model.exchanges)
