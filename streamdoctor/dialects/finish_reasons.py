"""What each provider's finish reasons mean."""

from typing import Literal

from streamdoctor.model.showing import letters

# `calls` is a `stop` with tools to run. `unfinished` is cut short for a cause that is not given.
Meaning = Literal["stop", "calls", "length", "filter", "unfinished", "failure"]
CUT_SHORT: tuple[Meaning, ...] = ("length", "filter", "unfinished")

_REASONS: dict[Meaning, tuple[str, ...]] = {
    "stop": (
        # The model was done, or came to a stop sequence.
        *("stop", "end_turn", "complete", "completed", "done", "success", "finish", "idle"),
        *("eos", "eos_token", "endoftext", "stop_sequence", "stop_criteria_met"),
        # It is the client's turn.
        *("requires_action", "pause_turn", "compaction", "interrupt"),
        *("input_required", "auth_required"),
        # Ollama was asked only to load or unload a model.
        *("load", "unload"),
    ),
    "calls": ("tool_calls", "tool_call", "tool_use", "function_call", "function_calls"),
    "length": (
        *("length", "max_tokens", "max_output_tokens", "model_length", "error_limit"),
        *("model_context_window_exceeded", "token_limit", "time_limit", "server_timeout"),
        *("budget_exceeded", "too_many_tool_calls", "continuation", "requires_continuation"),
    ),
    "filter": (
        *("refusal", "guardrail_intervened", "content_filter", "content_filtered", "sensitive"),
        *("error_toxic", "safety", "recitation", "language", "blocklist", "prohibited_content"),
        *("spii", "model_armor", "escalation", "repetition"),
        *(
            "image_safety",
            "image_prohibited_content",
            "image_recitation",
            "image_other",
            "no_image",
        ),
    ),
    "unfinished": ("incomplete", "abort", "aborted", "cancelled", "user_cancel"),
    "failure": (
        *("error", "failed", "timeout", "network_error", "insufficient_system_resource"),
        *("malformed_function_call", "malformed_response", "unexpected_tool_call"),
        *("malformed_tool_use", "malformed_model_output", "schema_enforcement_failed"),
        *("missing_thought_signature", "pup_limited_disabled"),
    ),
}
_MEANINGS = {letters(each): meaning for meaning, reasons in _REASONS.items() for each in reasons}


def meaning_of(reason: str) -> Meaning | None:
    """None for a reason that is unknown, or that says nothing, as Gemini's `OTHER` does."""
    return _MEANINGS.get(letters(reason))
