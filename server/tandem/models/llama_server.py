"""Asks llama.cpp's server for its window, and whether the chat template supports tools.

If it does not, the server ignores them without a word.
"""

from tandem.frozen import Frozen

from .formats.json_values import as_count, as_object
from .http import HttpTransport
from .transport import Post

NAME = "llama.cpp"
"""Its Server header."""


class Properties(Frozen):
    window: int
    """Zero if the server does not say."""
    takes_tools: bool


async def properties(http: HttpTransport, post: Post) -> Properties:
    root = (post.route.base or "").rstrip("/").removesuffix("/v1")
    found = await http.get(post, f"{root}/props")
    return Properties(
        as_count(as_object(found.get("default_generation_settings")).get("n_ctx")),
        as_object(found.get("chat_template_caps")).get("supports_tools") is not False,
    )
