"""Asks llama.cpp's server whether the chat template supports tools. If not, it ignores them."""

import os
from dataclasses import dataclass

import httpx

from ..formats.json_values import as_count, as_object, parse_object

NAME = "llama.cpp"
"""Its Server header."""


@dataclass(frozen=True)
class Properties:
    window: int = 0
    takes_tools: bool = True


async def properties(api_base: str, provider: str) -> Properties:
    url = f"{api_base.rstrip('/').removesuffix('/v1')}/props"
    key = os.environ.get(f"{provider.upper()}_API_KEY")  # which this server has just been sent
    try:
        async with httpx.AsyncClient(timeout=2) as client:
            response = await client.get(url, headers={"Authorization": f"Bearer {key or 'none'}"})
    except httpx.HTTPError:
        return Properties()
    found = parse_object(response.text)
    return Properties(
        as_count(as_object(found.get("default_generation_settings")).get("n_ctx")),
        as_object(found.get("chat_template_caps")).get("supports_tools") is not False,
    )
