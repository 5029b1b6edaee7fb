"""Recall among chats that are copies of each other."""

import threading

from kit.model import Call


async def test_copies_of_a_message_are_found_once_and_crowd_out_nothing(world, agent):
    await agent.run("An okapi, in a long answer that ranks below the short one.")
    ended = await agent.run("An okapi.")
    for _ in range(45):
        await (await agent.engine.open_chat(world.root, ended.chat)).rewind(1, 1)
    await agent.run(Call("Recall", query="okapi"), chat=ended.chat)
    [found] = world.model.requests[-1].results
    assert found.startswith("[this chat, you]\nAn okapi.\n")
    assert found.count("okapi") == 2 and "long answer" in found


async def test_an_attempt_recalls_the_chat_but_not_the_other_attempts(sandboxed, world, agent):
    first = await agent.run("The okapi is shy.")
    has_answered = threading.Event()
    results = []

    def play(request):
        if request.body["model"] == "one":
            if request.results:
                has_answered.set()
                return "Done."
            return Call("Write", file_path="a.txt", content="The okapi is striped.")
        if request.results:
            results.extend(request.results)
            return "Done."
        assert has_answered.wait(60)
        return Call("Recall", query="okapi")

    world.model.otherwise = play
    settings = {"attempts": 2, "attempt_models": ["openai/one", "openai/two"]}
    await agent.run(chat=first.chat, settings=settings)
    [found] = results
    assert found.count("is shy") == 1 and "striped" not in found

    world.model.play(Call("Recall", query="okapi"), "Done.")
    await agent.run()
    assert "striped" in world.model.requests[-1].results[0]
