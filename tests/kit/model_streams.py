"""A scripted reply as the events of each wire format."""

import itertools
import json

_numbers = itertools.count(1)


def sse(*events):
    """An event stream of JSON objects. A string, such as "[DONE]", is sent as it is."""
    lines = []
    for event in events:
        if isinstance(event, dict) and "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n")
    return "".join(lines).encode()


def chunk(finish=None, **delta):
    """One event of a chat completion."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return {**head, "choices": [choice]}


def stream_of(request, reply):
    """The events before the reply's stall, those after it, and those that end it."""
    formats = {"chat": _chat_stream, "messages": _messages_stream, "responses": _responses_stream}
    return formats[request.format](reply, request.size // 4)


def _chat_stream(reply, tokens):
    middle = []
    for index, call in enumerate(reply.calls):
        head = {"index": index, "type": "function", "function": {"name": call.tool}}
        middle.append(chunk(tool_calls=[head | {"id": call.id} if call.id else head]))
        for piece in _halves(call.arguments):
            middle.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    usage["prompt_tokens_details"] = {"cached_tokens": reply.cached}
    finish = chunk(reply.finish or ("tool_calls" if reply.calls else "stop"))
    end = [finish, {**finish, "choices": [], "usage": usage}, "[DONE]"]
    thought = []
    if reply.reasoning:  # under both of its usual names, as some servers send it
        thought = [chunk(reasoning_content=reply.reasoning, reasoning=reply.reasoning)]
    return [*thought, chunk(role="assistant", content=reply.text)], middle, end


def _messages_stream(reply, tokens):
    blocks = reply.blocks
    if blocks is None:
        blocks = [{"type": "text", "text": reply.text}] if reply.text else []
        if reply.reasoning:
            thought = {"thinking": reply.reasoning, "signature": signature_of(reply)}
            blocks.insert(0, {"type": "thinking", **thought})
        for call in reply.calls:
            use = {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
            blocks.append(use)
    usage = {"input_tokens": tokens - reply.cached, "output_tokens": 1}
    usage["cache_read_input_tokens"] = reply.cached
    message = {"id": "reply", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [_block_events(index, block) for index, block in enumerate(blocks)]
    usual = "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn"
    stop = {"length": "max_tokens", "content_filter": "refusal"}.get(
        reply.finish, reply.finish or usual
    )
    end = [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    start = [{"type": "message_start", "message": message}, *itertools.chain(*events[:1])]
    return start, list(itertools.chain(*events[1:])), end


def _block_events(index, block):
    empty, deltas = dict(block), []
    for name in ("text", "thinking", "signature"):
        if name in block:
            empty[name] = ""
            deltas.append({"type": f"{name}_delta", name: block[name]})
    if "input" in block:
        empty["input"] = {}
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        deltas += [{"type": "input_json_delta", "partial_json": piece} for piece in _halves(text)]
    return [
        {"type": "content_block_start", "index": index, "content_block": empty},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _responses_stream(reply, tokens):
    number, items = next(_numbers), []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        sealed = {"summary": summary, "encrypted_content": signature_of(reply)}
        items.append({"type": "reasoning", "id": f"rs_{number}", **sealed})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        said = {"role": "assistant", "status": "completed", "content": content}
        items.append({"type": "message", "id": f"msg_{number}", **said})
    opening = len(items)
    for call in reply.calls:
        named = {"call_id": call.id, "name": call.tool, "arguments": call.arguments}
        items.append({"type": "function_call", "id": f"fc_{call.id}", **named})
    events = [_item_events(index, item) for index, item in enumerate(items)]
    response = {"id": "reply", "object": "response", "created_at": 1, "model": "mock"}
    usage = {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": 10,
        "total_tokens": tokens + 10,
    }
    status = "incomplete" if reply.finish else "completed"
    whole = response | {"status": status, "output": items, "usage": usage}
    if reply.finish:
        reason = {"length": "max_output_tokens"}.get(reply.finish, reply.finish)
        whole["incomplete_details"] = {"reason": reason}
    created = {"type": "response.created", "response": response | {"output": []}}
    return (
        [created, *itertools.chain(*events[:opening])],
        list(itertools.chain(*events[opening:])),
        [{"type": f"response.{status}", "response": whole}],
    )


def _item_events(index, item):
    match item["type"]:
        case "reasoning":
            kind, text = "reasoning_summary_text", item["summary"][0]["text"]
            empty = {"summary": [], "encrypted_content": "partial"}
        case "message":
            kind, text, empty = "output_text", item["content"][0]["text"], {"content": []}
        case _:
            kind, text, empty = "function_call_arguments", item["arguments"], {"arguments": ""}
    place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
    return [
        {"type": "response.output_item.added", "output_index": index, "item": item | empty},
        {"type": f"response.{kind}.delta", **place, "delta": text},
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def signature_of(reply):
    return f"signed-{reply.reasoning}"
