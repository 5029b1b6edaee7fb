"""A downloaded page as text that a model can read."""

import codecs
import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from ..contract import ToolError
from .download import Download

_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_BINARY_TYPES = re.compile(r"(audio|video|font)/|image/(?!svg)|application/pdf")
_HTML_START = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_NOT_PROSE = ["script", "style", "template", "svg", "iframe", "object"]


def readable(page: Download) -> str:
    """HTML becomes Markdown, and other text stays as it is. Slow: call it in a thread."""
    text = _decode(page)
    if _BINARY_TYPES.match(page.media_type) or "\0" in text:
        raise ToolError(f"{page.url} is not text ({page.media_type or 'no content type'}).")
    if "html" in page.media_type or (not page.media_type and _HTML_START.match(text)):
        return _markdown(text, page.url)
    return text


def _decode(page: Download) -> str:
    marked = (name for bom, name in _BOMS.items() if page.body.startswith(bom))
    declared = EncodingDetector.find_declared_encoding(page.body, is_html="html" in page.media_type)
    for name in filter(None, (*marked, page.charset, declared)):
        with suppress(LookupError, ValueError):
            # On the web, Latin-1 has always meant its Windows superset.
            codec = "cp1252" if codecs.lookup(name).name == "iso8859-1" else name
            return page.body.decode(codec, errors="replace")
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(page.body, final=not page.cut)
    except UnicodeDecodeError:
        return page.body.decode("cp1252", errors="replace")


def _markdown(html: str, url: str) -> str:
    try:
        soup = BeautifulSoup(html, "html.parser")
    except ParserRejectedMarkup:
        raise ToolError(f"The HTML of {url} is too broken to read.") from None
    for element in soup.find_all(_NOT_PROSE):
        element.extract()
    for image in soup.find_all("img"):
        image.replace_with(str(image.get("alt") or ""))
    for link in soup.find_all("a", href=True):
        link["href"] = _followable(str(link["href"]), url)
    if soup.title:
        soup.title.name = "h1"
    converter = MarkdownConverter(
        heading_style="atx", escape_asterisks=False, escape_underscores=False
    )
    try:
        return converter.convert_soup(soup).strip()
    except RecursionError:
        return soup.get_text("\n", strip=True)


def _followable(target: str, base: str) -> str:
    """A link that WebFetch could follow to another page, or nothing."""
    with suppress(ValueError):
        url = urljoin(base, target)
        if url.startswith(("http://", "https://")) and not target.startswith("#"):
            return url
    return ""
