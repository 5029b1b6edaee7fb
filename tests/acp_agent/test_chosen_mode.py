from kit.model import Call
from kit.world import write


def test_a_run_that_waits_for_an_answer_goes_on_in_a_stricter_mode_chosen_meanwhile(world, client):
    world.model.play(Call("Ask", question="Which name?"), write("a.py", "x\n"))
    client.prompt("Add a file.")
    client.pick("mode", "read")
    client.prompt("Call it a.py.")
    assert "Call it a.py." in world.model.requests[1].text
    assert world.cli("diff").out == b""
