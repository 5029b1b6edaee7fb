"""What a server's tool returned, as text."""

import json

from mcp import types

from ..contract import Result


def result_of(reply: types.CallToolResult) -> Result:
    parts = [_text_of(block) for block in reply.content]
    has_text = any(isinstance(block, types.TextContent) for block in reply.content)
    if reply.structured_content is not None and not has_text:
        parts.append(json.dumps(reply.structured_content, ensure_ascii=False))
    return Result("\n".join(parts) or "The tool returned nothing.", ok=not reply.is_error)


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
