"""Tells a call that a model printed as text from an answer that only mentions one."""

import re
from collections.abc import Sequence

_INLINE_CODE = re.compile(r"(?<=[ (])`[^`\n]+`")
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_LINE_START = r"(?:^|\n)[ \t]*"
_SHORT_REMARK = r"\s*[^\n]{0,80}\s*\Z"
_JSON_CALL = (
    r"\[?\s*\{{[^\0]{{0,120}}?\"(?:name|tool)\"\s*:\s*\"{name}\"\s*,"
    r"\s*\"(?:arguments|args|parameters|input)\"\s*:.*\}}\]?"
)
_TAIL = 20_000
"""How much of a reply's end is looked at for the forms that need a search."""


def is_printed_call(text: str, tools: Sequence[str]) -> bool:
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    text = _FENCE.sub("", _INLINE_CODE.sub("", text)).strip()
    anywhere = [
        r"<(?:tool_call|function_calls)>\s*(?:[{\[<]|" + name + ")",
        r"<\|(?:tool_call|python_tag)[^|]*\|>|\[TOOL_CALLS\]",
        r"<(?:function=|invoke name=\")" + name,
        r"\A" + _JSON_CALL.format(name=r"[\w.-]+") + r"\Z",
    ]
    at_the_end = [
        _LINE_START + _JSON_CALL.format(name=name) + _SHORT_REMARK,
        _LINE_START + name + r"\(\s*(?:\w+\s*=|[{\"']).*\)\Z",
    ]
    return any(
        re.search(form, searched, re.DOTALL)
        for forms, searched in ((anywhere, text), (at_the_end, text[-_TAIL:]))
        for form in forms
    )
