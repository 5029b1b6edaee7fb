import asyncio
import gzip
import itertools
import time
import tracemalloc

import pytest

from kit.site import Site
from kit.toolbox import PlainContext
from tandem_tools.contract import Connects
from tandem_tools.web import download
from tandem_tools.web.fetch import WebFetch


@pytest.fixture
def site():
    with Site() as site:
        yield site


async def fetch(url, context=None):
    return await (context or PlainContext(WebFetch())).call("WebFetch", {"url": url})


async def test_html_becomes_readable_text(site):
    html = b"""<html><head><title>Otters</title><style>p { color: red }</style></head><body>
        <script>track()</script><p>They hold_hands &amp; <a href="swim">swim</a>.</p>
        <img src="data:image/png;base64,AAAA" alt="A raft"><pre>a  = 1</pre></body></html>"""
    result = await fetch(site.page("/zoo/otters", html))
    assert result.ok
    assert [line.strip() for line in result.text.splitlines() if line.strip()] == [
        "# Otters",
        f"They hold_hands & [swim]({site.url}/zoo/swim).",
        "A raft",
        "```",
        "a  = 1",
        "```",
    ]


async def test_other_text_stays_as_it_is(site):
    result = await fetch(site.page("/a", b'{"tag": "<p>"}', "application/json"))
    assert result.text == '{"tag": "<p>"}'


async def test_deep_nesting_is_still_read(site):
    assert (await fetch(site.page("/", b"<div>" * 3_000 + b"Deep."))).text == "Deep."


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("“café”".encode(), "text/plain", "“café”"),
        ("“café”".encode("cp1252"), "text/plain", "“café”"),
        ("“café”".encode("cp1252"), "text/plain; charset=ISO-8859-1", "“café”"),
        ("café".encode("utf-16"), "text/plain; charset=utf-8", "café"),
        ("café".encode("utf-8-sig"), "text/plain", "café"),
        ("café".encode(), "text/plain; charset=nonsense", "café"),
        ("café".encode(), "text/plain; charset=zlib", "café"),
        ('<meta charset="shift_jis"><p>日本'.encode("shift_jis"), "text/html", "日本"),
        (b"<!DOCTYPE html><p>Untyped", None, "Untyped"),
    ],
)
async def test_charsets(site, body, kind, text):
    assert (await fetch(site.page("/", body, kind))).text == text


@pytest.mark.parametrize(
    ("body", "kind"), [(b"%PDF-1.7", "application/pdf"), (b"\x89PNG\0\0" * 999, "text/plain")]
)
async def test_binary_is_refused_briefly(site, body, kind):
    result = await fetch(site.page("/", body, kind))
    assert (result.ok, result.text) == (False, f"{site.url}/ is not text ({kind}).")


async def test_an_error_page_gives_its_status(site):
    result = await fetch(site.url + "/gone")
    assert (result.ok, result.text) == (False, "HTTP 404 Not Found\nNo such page.")


async def test_a_broken_answer_names_the_host(site):
    result = await fetch(site.page("/", b"short", Content_Length="100"))
    assert not result.ok and "127.0.0.1 failed" in result.text


async def test_a_redirect_on_the_same_host_is_not_judged_again(site):
    site.page("/new", b"Here.")
    context = PlainContext(WebFetch())
    result = await fetch(site.page("/old", status=301, Location="new"), context)
    assert (result.text, result.notes) == ("Here.", (f"Redirected to {site.url}/new",))
    assert context.judged == [Connects("127.0.0.1")]


async def test_a_redirect_to_a_refused_host_is_not_followed(site):
    url = site.page("/old", status=302, Location=f"//127.0.0.1@LocalHost.:{site.port}/new")
    result = await fetch(url, PlainContext(WebFetch(), refused=[Connects("localhost")]))
    assert not result.ok and "Denied" in result.text
    assert [path for _, path in site.hits] == ["/old"]


async def test_waiting_for_the_user_does_not_count_as_time(site, monkeypatch):
    class SlowUser(PlainContext):
        async def require(self, effect):
            await asyncio.sleep(1.1 if effect == Connects("localhost") else 0)

    monkeypatch.setattr(download, "SECONDS", 1)
    site.page("/new", b"Here.")
    url = site.page("/old", status=302, Location=f"http://localhost:{site.port}/new")
    assert (await fetch(url, SlowUser(WebFetch()))).text == "Here."
    assert site.hits[-1] == (f"localhost:{site.port}", "/new")


async def test_redirects_are_bounded_and_stay_on_http(site):
    assert "redirects" in (await fetch(site.page("/loop", status=302, Location="/loop"))).text
    assert len(site.hits) == download.MAX_REDIRECTS + 1
    assert "http://" in (await fetch(site.page("/", status=302, Location="file:///a"))).text


async def test_an_endless_page_is_cut(site):
    result = await fetch(site.page("/", itertools.repeat("€".encode() * 9_999), "text/plain"))
    assert result.text == "€" * (download.MAX_BYTES // 3)
    assert "Only the first" in result.notes[0]


async def test_compression_is_undone_within_the_bound(site):
    small = site.page("/small", gzip.compress(b"Small."), Content_Encoding="gzip")
    assert (await fetch(small)).text == "Small."
    packed = gzip.compress(b"a" * 60_000_000)
    tracemalloc.start()
    try:
        result = await fetch(site.page("/", packed, "text/plain", Content_Encoding="gzip"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(result.text) == download.MAX_BYTES and peak < 10 * download.MAX_BYTES


async def test_a_page_that_drips_runs_out_of_time(site, monkeypatch):
    def drip():
        while True:
            time.sleep(0.02)
            yield b"a"

    monkeypatch.setattr(download, "SECONDS", 0.2)
    result = await fetch(site.page("/", drip()))
    assert not result.ok and "did not finish" in result.text
