import asyncio
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from kit.site import Site
from kit.toolbox import PlainContext
from tandem_tools.contract import Connects
from tandem_tools.web.search import WebSearch

HIT = {"title": "Otters", "url": "https://zoo.example/otters", "content": "They\n swim.", "n": 1}


@pytest.fixture
def site():
    with Site() as site:
        site.page("/searx/search", json.dumps({"results": [HIT] * 30}).encode(), "application/json")
        yield site


@pytest.mark.parametrize("path", ["/searx", "/searx/", "/searx/search"])
async def test_the_query_is_sent_as_text_and_hits_are_listed(site, path):
    context = PlainContext(WebSearch(site.url + path, 1))
    result = await context.call("WebSearch", {"query": "c++ é&format=csv#"})
    assert result.text.split("\n\n") == ["Otters\nhttps://zoo.example/otters\nThey swim."] * 10
    [(_, asked)] = site.hits
    assert parse_qs(urlsplit(asked).query) == {"q": ["c++ é&format=csv#"], "format": ["json"]}
    assert context.judged == [Connects("127.0.0.1")]


async def test_the_limit_holds_for_concurrent_calls(site):
    context = PlainContext(WebSearch(site.url + "/searx", 2))
    results = await asyncio.gather(*(context.call("WebSearch", {"query": q}) for q in "abcd"))
    assert [result.ok for result in results] == [True, True, False, False]
    assert "limit of 2 searches" in results[-1].text and len(site.hits) == 2


@pytest.mark.parametrize(
    ("status", "body", "ok", "words"),
    [
        (200, b'{"results": []}', True, "No results"),
        (200, b'{"results": [{"title": "Bare", "content": null}]}', True, "Bare"),
        (200, b"<html>", False, "not SearXNG's JSON"),
        (200, b"[]", False, "not SearXNG's JSON"),
        (403, b"", False, "must allow the JSON format"),
    ],
)
async def test_unusual_answers(site, status, body, ok, words):
    site.page("/search", body, status=status)
    result = await PlainContext(WebSearch(site.url, 1)).call("WebSearch", {"query": "a"})
    assert result.ok == ok and words in result.text
