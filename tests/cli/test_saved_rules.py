"""Seeing and withdrawing what `Always allow` has saved."""

from kit.world import after, bash
from tandem.policy.rules.syntax import Rule


def save(world, agent, *texts):
    saved = agent.engine.project(world.root).saved_rules
    saved.add(map(Rule.parse, texts))
    return saved


async def test_rules_are_listed_and_withdrawn_without_a_chat(world, agent):
    assert b"no rule" in world.cli("rules").out
    saved = save(world, agent, "run(make *)", "run(ls)", "run(pwd)")
    assert world.cli("rules").out == b"1  run(make *)\n2  run(ls)\n3  run(pwd)\n"
    assert b"run(ls)" in world.cli("revoke", "2").out
    assert world.cli("revoke", "run(make *)").code == 0
    assert "no saved rule" in world.cli("revoke", "2").err
    assert saved.texts() == ["run(pwd)"]


async def test_a_run_that_is_going_loses_a_withdrawn_rule(world, agent, no_sandbox):
    saved = save(world, agent, "run(touch *)")
    second = after(lambda: saved.remove("run(touch *)"), bash("touch b"))
    await agent.run(bash("touch a"), second, "Done.")
    assert "Denied" not in world.result(0) and "Denied" in world.result(1)
