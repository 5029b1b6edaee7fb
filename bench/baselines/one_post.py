"""Imports asyncio and the HTTP library, and sends one request to the address it is given."""

import asyncio
import sys

import httpx2


async def main():
    async with httpx2.AsyncClient(trust_env=False) as client:
        (await client.post(f"{sys.argv[1]}/chat/completions", json={})).raise_for_status()


asyncio.run(main())
