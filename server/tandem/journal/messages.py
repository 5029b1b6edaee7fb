"""Messages as the journal stores them. These shapes are part of its format."""

from typing import Any

from tandem.core.messages import Assistant, Call, Message, Native, System, ToolOutput, User


def encode_message(message: Message) -> dict[str, Any]:
    """All of a message but its text."""
    match message:
        case System():
            return {"role": "system"}
        case User():
            return {"role": "user", "said": message.said, "checkpoint": message.checkpoint}
        case Assistant(calls=calls, native=native):
            return {
                "role": "assistant",
                "calls": [[call.id, call.tool, call.arguments] for call in calls],
                "native": native and [native.model, native.data],
            }
        case ToolOutput():
            return {
                "role": "tool",
                "call": message.call,
                "tool": message.tool,
                "ok": message.ok,
                "read": message.read,
                "sources": message.sources,
            }


def decode_message(body: dict[str, Any], text: str) -> Message:
    match body["role"]:
        case "system":
            return System(text)
        case "user":
            return User(text, tuple(body["said"]), body["checkpoint"])
        case "assistant":
            calls = tuple(Call(*call) for call in body["calls"])
            return Assistant(text, calls, Native(*body["native"]) if body["native"] else None)
        case _:
            sources = tuple(body["sources"])
            return ToolOutput(body["call"], body["tool"], text, body["ok"], body["read"], sources)
