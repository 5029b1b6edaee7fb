"""Makes a run's requests again with litellm alone, called just as the model worker calls it.

Its arguments are the model and its address, and its input is the run's last request.
"""

import asyncio
import gc
import json
import os
import sys


async def main(model, address):
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    from tandem.models.litellm_worker.catalog import look_up
    from tandem.models.litellm_worker.streams import open_chat, open_messages

    gc.freeze()
    entry = look_up(model, address)
    call = open_messages if entry.traits.provider == "anthropic" else open_chat
    last = json.load(sys.stdin)
    fields = {name: last[name] for name in ("system", "tools", "max_tokens") if name in last}
    messages = last["messages"]
    ends = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    for end in [*ends, len(messages)]:
        async with call(entry, {**fields, "messages": messages[:end]}) as stream:
            async for _ in stream.events:
                pass


asyncio.run(main(*sys.argv[1:]))
