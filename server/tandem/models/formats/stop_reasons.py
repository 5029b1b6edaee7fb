"""What the providers' stop reasons mean. One that is not listed here is not success."""

from dataclasses import replace

from tandem.core.messages import Finish, Reply
from tandem.wording import single_spaced

from ..failure import Failed, Failure

_REASONS: dict[Finish, str] = {
    "stop": """
        stop stop_sequence end_turn eos eos_token complete completed
        tool_calls tool_call tool_use function_call
    """,
    "length": "length max_tokens max_output_tokens model_length",
    "content_filter": """
        content_filter content_filtered refusal safety recitation blocklist prohibited_content
        spii language sensitive guardrail_intervened error_toxic escalation
        image_safety image_prohibited_content image_recitation
    """,
    "other": """
        pause_turn schema_enforcement_failed malformed_function_call malformed_response
        malformed_tool_use malformed_model_output unexpected_tool_call too_many_tool_calls
        missing_thought_signature other finish_reason_unspecified
    """,
}
_FINISHES: dict[str, Finish] = {
    reason: finish for finish, reasons in _REASONS.items() for reason in reasons.split()
}
_ABORTS = ("error", "abort", "network_error", "insufficient_system_resource")
_FULL = "model_context_window_exceeded"


def is_known_failure(reason: str) -> bool:
    return _FINISHES.get(reason.lower(), "stop") != "stop" or reason.lower() in (*_ABORTS, _FULL)


def ended_by(reason: str, reply: Reply, detail: str = "") -> Reply:
    """Raises `Failed` where the remedy is to retry, or to make room."""
    if reason.lower() in _ABORTS:
        raise Failed(Failure(f"The provider broke the reply off: {reason}."))
    if reason == _FULL:
        raise Failed(Failure("The reply exceeded the model's context window.", 400))
    finish = _FINISHES.get(reason.lower(), "other")
    told = single_spaced(f"{reason}: {detail}" if detail else reason)[:300]
    return reply if finish == "stop" else replace(reply, finish=finish, stop_reason=told)
