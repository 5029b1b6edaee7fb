"""Only parsing: nothing here opens a connection."""

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem_tools.contract import ToolError
from tandem_tools.web.address import Address


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTPS://Docs.Example/a", "docs.example"),
        ("https://docs.example./", "docs.example"),
        ("https://allowed.example@other.example/", "other.example"),
        ("https://a@allowed.example:1@other.example/", "other.example"),
        ("https://other.example#@allowed.example", "other.example"),
        ("https://other.example/\\@allowed.example", "other.example"),
        ("https://Faß.example/", "xn--fa-hia.example"),
        ("https://docs。example。/", "docs.example"),
        ("http://[0:0:0:0:0:0:0:1]:8/", "::1"),
        ("http://[::ffff:127.0.0.1]/", "127.0.0.1"),
    ],
)
def test_a_host_has_one_spelling(url, host):
    address = Address.parse(url)
    assert address.host == httpx2.URL(address.url).raw_host.decode() == host


@pytest.mark.parametrize(
    "url",
    [
        "",
        "docs.example/a",
        "file:///notes.txt",
        "http:///a",
        "http://other.example\\@allowed.example/",
        "http://docs%2eexample/",
        "http://docs..example/",
        "http://docs.example:99999/",
        "http://127.1/",
        "http://0x7f000001/",
        "http://2130706433/",
        "http://0177.0.0.1/",
        "http://[::1%25lo]/",
    ],
)
def test_what_is_ambiguous_or_not_http_is_refused(url):
    with pytest.raises(ToolError, match="not a usable URL"):
        Address.parse(url)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"aB1.@:/\\#?%[]\t é。", "::1", "b.example"]), max_size=8))
def test_the_client_sees_the_host_that_was_judged(pieces):
    try:
        address = Address.parse("http://" + "".join(pieces))
    except ToolError:
        return
    assert httpx2.URL(address.url).raw_host.decode() == address.host
    assert Address.parse(address.url) == address
