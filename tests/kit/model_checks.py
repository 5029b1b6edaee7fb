"""What the scripted model refuses in a request, as real providers do."""

import json


def plain_text(content):
    if isinstance(content, list):
        return "\n".join(
            filter(None, (plain_text(b.get("text", b.get("content"))) for b in content))
        )
    return content if isinstance(content, str) else ""


def blocks_of(message, kind):
    content = message.get("content")
    return [block for block in content if block["type"] == kind] if type(content) is list else []


def _require(condition, fault):
    if not condition:
        raise ValueError(fault)


def check(request):
    json.dumps(request.body, ensure_ascii=False).encode()  # raises for a lone surrogate
    _require(request.messages, "no messages")
    _require(request.messages[-1]["role"] != "assistant", "the last message is the model's own")
    if request.format == "messages":
        _require(request.messages[0]["role"] == "user", "the first message is not the user's")
        _require(json.dumps(request.body).count('"cache_control": {') <= 4, "too many breakpoints")
        turns = list(map(_messages_turn, request.messages))
        _require(request.tools or not any(calls for calls, _ in turns), "tool_use without tools")
    else:
        turns = list(map(_chat_turn, request.messages))
    seen, unanswered = set(), []
    for calls, results in turns:
        _require(results == unanswered[: len(results)], "a result is stray or out of order")
        _require(results or not unanswered, "a call has no result")
        unanswered = unanswered[len(results) :] + calls
        for call in calls:
            _require(call and call not in seen, "a call's id is missing or repeated")
            seen.add(call)
    _require(not unanswered, "a call has no result")


def _chat_turn(message):
    """The ids that a message calls, and those that it answers."""
    if message["role"] == "tool":
        return [], [message.get("tool_call_id")]
    calls = message.get("tool_calls") or []
    said = plain_text(message.get("content")).strip()
    images = blocks_of(message, "image_url") + blocks_of(message, "input_image")
    _require(calls or said or images, "a blank message")
    for call in calls:
        arguments = json.loads(call["function"]["arguments"])
        _require(isinstance(arguments, dict), "a call's arguments are not an object")
    return [call.get("id") for call in calls], []


def _messages_turn(message):
    _require(message["role"] in ("user", "assistant"), f"the role {message['role']}")
    _require(message["content"], "a blank message")
    _require(all(b["text"].strip() for b in blocks_of(message, "text")), "a blank text block")
    _require(all(b.get("signature") for b in blocks_of(message, "thinking")), "unsigned thinking")
    calls, results = blocks_of(message, "tool_use"), blocks_of(message, "tool_result")
    _require(all(isinstance(c["input"], dict) for c in calls), "a call's input is not an object")
    _require(not results or message["content"][: len(results)] == results, "text before results")
    return [call["id"] for call in calls], [result["tool_use_id"] for result in results]


def as_chat_messages(items):
    """The input of a Responses request, without its reasoning."""
    messages, kinds = [], {}
    for item, following in zip(items, [*items[1:], {}], strict=True):
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": item["content"]})
            case "function_call" | "custom_tool_call":
                kinds[item["call_id"]] = f"{item['type']}_output"
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                call = {"id": item["call_id"], "function": {"arguments": "{}"} | item}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output" | "custom_tool_call_output":
                _require(kinds.get(item["call_id"]) == item["type"], "a result of the wrong kind")
                result = {"tool_call_id": item["call_id"], "content": item["output"]}
                messages.append({"role": "tool", **result})
            case _:
                _require(item.get("encrypted_content"), "reasoning that was not stored")
                _require(following.get("role", "assistant") == "assistant", "lone reasoning")
    return messages
