import json
import os
from dataclasses import replace

import pytest

from kit.world import read
from tandem.app.middleware.requests import RequestLog, ResponseCache
from tandem.core.messages import Assistant, Call, Native, Reply, Request, System, Usage, User
from tandem.core.ports import ModelError
from tandem.models.connections import ModelOptions

REQUEST = Request((System("Be brief."), User("Go.")))
REPLY = Reply("Hi.", (Call("a", "Read", "{}"),), "stop", Usage(9, 1), "m", Native("m", [{"x": 1}]))


def replying(reply):
    async def proceed(_):
        if isinstance(reply, Exception):
            raise reply
        return reply

    return proceed


async def test_the_log_has_requests_replies_and_errors_but_no_keys(tmp_path):
    path = tmp_path / "logs/requests.jsonl"
    log = RequestLog(path, ['sk-"é', ""], pytest.fail)
    assert await log.around_model(Request((User('Use sk-"é \ud800'),)), replying(REPLY)) is REPLY
    with pytest.raises(ModelError):
        await log.around_model(REQUEST, replying(ModelError('Bad key sk-"é')))
    first, second = map(json.loads, path.read_text().splitlines())
    assert first["request"]["messages"][0]["text"] == "Use [key removed] \ud800"
    assert (first["reply"]["text"], second["error"]) == ("Hi.", "Bad key [key removed]")
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def cache_in(folder, options, secrets=()):
    return ResponseCache(folder, options, secrets, pytest.fail)


async def test_a_cache_that_cannot_be_written_is_told_of_and_costs_no_reply(tmp_path):
    (tmp_path / "file").touch()
    warnings = []
    cache = ResponseCache(tmp_path / "file", ModelOptions("m"), (), warnings.append)
    assert await cache.around_model(REQUEST, replying(REPLY)) is REPLY
    assert len(warnings) == 1 and str(tmp_path / "file") in warnings[0]


async def test_a_log_that_cannot_be_written_is_told_of_once_and_the_run_goes_on(world, agent):
    world.configure(log_requests=True)
    await agent.run()
    (log,) = world.home.parent.rglob("requests.jsonl")
    log.unlink()
    log.mkdir()
    ended = await agent.run(read("a.py"), "Done.", chat="last")
    (told,) = [each.text for each in agent.of_type("notice") if "request log" in each.text]
    assert ended.reason == "done" and "cannot be written" in told and log.name in told


async def test_a_hit_is_free_and_needs_the_same_model_and_request(tmp_path):
    await cache_in(tmp_path, ModelOptions("m")).around_model(REQUEST, replying(REPLY))
    fresh = Reply("Fresh.")
    cache = cache_in(tmp_path, ModelOptions("m"))
    assert await cache.around_model(REQUEST, replying(fresh)) == replace(REPLY, usage=Usage(cost=0))
    assert await cache.around_model(replace(REQUEST, output_schema={}), replying(fresh)) is fresh
    assert (
        await cache_in(tmp_path, ModelOptions("n")).around_model(REQUEST, replying(fresh)) is fresh
    )
    (entry,) = tmp_path.iterdir()
    entry.write_text('{"text": ')
    assert await cache.around_model(REQUEST, replying(fresh)) is fresh


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        (Request((User("Go."), Assistant("Hm."), User("More."))), REPLY),
        (REQUEST, replace(REPLY, finish="length")),
        (REQUEST, replace(REPLY, fault="Not JSON.")),
        (REQUEST, replace(REPLY, model="fallback")),
        (REQUEST, replace(REPLY, text="It is sk-123.")),
        (REQUEST, Reply(model="m")),
    ],
)
async def test_what_is_not_cached(tmp_path, asked, reply):
    await cache_in(tmp_path, ModelOptions("m"), ["sk-123"]).around_model(asked, replying(reply))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "other", [{"api_base": "http://other/v1"}, {"reasoning": "high"}, {"headers": {"X-Pool": "b"}}]
)
async def test_a_hit_needs_the_same_server_and_settings(tmp_path, other):
    await cache_in(tmp_path, ModelOptions("m")).around_model(REQUEST, replying(REPLY))
    cache, fresh = cache_in(tmp_path, ModelOptions("m", **other)), Reply("Fresh.")
    assert await cache.around_model(REQUEST, replying(fresh)) is fresh
