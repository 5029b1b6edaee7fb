"""A client that formats and saves what is written through it."""

from kit.world import edit


class Formatting(dict):
    def __setitem__(self, path, text):
        path.write_text(text.replace("'", '"'))


def test_formatted_edits_land_once_and_are_undone_as_they_were_read_back(world, connect):
    for name in ("a.js", "b.js"):
        world.save(name, "a = 'one'\n")
    client = connect(Formatting())
    client.choose = lambda request: "allow_once"
    client.new()
    world.model.play([edit(name, "'one'", "'one'\nb = 'two'") for name in ("a.js", "b.js")])
    client.prompt("Do it.")
    assert world.text("a.js") == world.text("b.js") == 'a = "one"\nb = "two"\n'
    assert world.cli("undo").code == 0
    assert world.text("a.js") == "a = 'one'\n"
