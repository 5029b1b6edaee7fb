"""Imports litellm, makes one call to the address it is given, and waits for its input to end."""

import asyncio
import os
import sys


async def main():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or the import would wait for the network
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    import litellm

    messages = [{"role": "user", "content": "Hello."}]
    stream = await litellm.acompletion("openai/mock", messages, api_base=sys.argv[1], stream=True)
    print("".join([chunk.choices[0].delta.content or "" async for chunk in stream]), flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
