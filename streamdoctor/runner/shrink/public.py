"""An event without the fields that repeat the request or identify an account."""

from typing import Any

_PRIVATE = frozenset(
    {
        *("instructions", "system_instruction", "tools", "tool_choice", "prompt", "format"),
        *("metadata", "user", "safety_identifier", "prompt_cache_key", "conversation", "billing"),
        *("chat_history", "messages", "documents", "context", "rawEvent", "snapshot", "trace"),
        *("obfuscation", "encrypted_content", "thoughtSignature", "previous_response_id"),
        "history",
    }
)
# What a model wrote for a tool is its output, whatever the keys in it are called.
_ARGUMENTS = frozenset({"arguments", "args", "parameters", "input"})


def public(value: Any, owner: str = "") -> Any:
    if isinstance(value, list):
        return [public(item) for item in value]
    if not isinstance(value, dict):
        return value
    # In these, `input` is the request.
    is_envelope = owner in ("response", "interaction") or value.get("type") == "RUN_STARTED"
    return {
        key: child if key in _ARGUMENTS else public(child, key)
        for key, child in value.items()
        if key not in _PRIVATE and not (is_envelope and key == "input")
    }
