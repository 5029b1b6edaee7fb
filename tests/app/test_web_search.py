"""WebSearch through the model's own provider."""

import pytest

from kit.model import Call, Failure, Reply, chunk, sse

PAGE = {"url": "https://zoo.example/otters", "title": "Otters"}
ANSWER = "They hold hands."
CLAUDES = [
    {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
    {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [PAGE]},
    {"type": "text", "text": ANSWER},
]
GPTS = [
    {"type": "web_search_call", "id": "s1", "action": {"sources": [{"url": PAGE["url"]}]}},
    {"type": "message", "content": [{"text": ANSWER, "annotations": [PAGE]}]},
]
PROVIDERS = {
    "claude": ({"model": "claude-sonnet-5-5"}, Reply(blocks=CLAUDES)),
    "gpt": (
        {"model": "gpt-5.5", "api": "responses"},
        sse({"type": "response.completed", "response": {"output": GPTS}}),
    ),
    "openrouter": (
        {"model": "openrouter/anthropic/claude-sonnet-5.5"},
        sse(chunk("stop", content=ANSWER, annotations=[{"url_citation": PAGE}])),
    ),
}
SEARCH = Call("WebSearch", query="otters")
ALLOWED = {"permissions": {"allow": ["net(127.0.0.1)"]}}


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_only_the_query_is_sent_and_the_search_is_paid_for(world, agent, provider):
    settings, found = PROVIDERS[provider]
    world.configure(**settings, **ALLOWED)
    ended = await agent.run(SEARCH, found, "Done.", prompt="A private prompt.")
    _, search, after = world.model.requests
    assert "otters" in search.text and "private" not in search.text
    assert "web" in str(search.body.get("tools") or search.body["plugins"])
    assert after.results == [f"{ANSWER}\n\nSources:\nOtters {PAGE['url']}"]
    assert ended.usage.cost > 0.01


async def test_without_a_rule_no_query_is_sent(world, agent):
    world.configure(model="claude-sonnet-5-5")
    await agent.run(SEARCH, "Done.")
    _, after = world.model.requests
    assert "net(127.0.0.1)" in after.results[0]


async def test_a_refused_search_changes_nothing_for_the_chat(world, agent):
    world.configure(model="claude-sonnet-5-5", **ALLOWED)
    await agent.run(SEARCH, Failure(400, "This tool is not enabled."), "Done.")
    first, _, after = world.model.requests
    assert "not enabled" in after.results[0] and after.tools == first.tools


async def test_a_model_that_cannot_search_is_not_offered_it(world, agent):
    await agent.run()
    assert "WebSearch" not in world.model.requests[0].tools
