"""What a server's tool returned, as text and images."""

import base64
import binascii
import json

from mcp import types

from ..contract import Image, Result
from ..images import prepare_image

MOST_IMAGES = 8


def result_of(reply: types.CallToolResult) -> Result:
    """Blocks while it checks the images, so it belongs in a thread."""
    images: list[Image] = []
    parts = [_take_image(block, images) or _text_of(block) for block in reply.content]
    has_text = any(isinstance(block, types.TextContent) for block in reply.content)
    if reply.structured_content is not None and not has_text:
        parts.append(json.dumps(reply.structured_content, ensure_ascii=False))
    text = "\n".join(parts) or "The tool returned nothing."
    return Result(text, ok=not reply.is_error, images=tuple(images))


def _take_image(block: types.ContentBlock, images: list[Image]) -> str | None:
    """If the block is an image, add it to `images`, and return the text that stands for it."""
    match block:
        case types.ImageContent():
            encoded = block.data
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource) if (
            resource.mime_type or ""
        ).startswith("image/"):
            encoded = resource.blob
        case _:
            return None
    if len(images) == MOST_IMAGES:
        return f"[image not shown: a result may have {MOST_IMAGES}]"
    try:
        image, size = prepare_image(base64.b64decode(encoded))
    except binascii.Error:
        return "[image not shown: it is not valid base64]"
    except ValueError as error:
        return f"[image not shown: it {error}]"
    images.append(image)
    return f"[image, {size}]"


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[link to resource {block.uri}]"
        case _:
            return f"[{block.type} ({block.mime_type}), not shown]"
