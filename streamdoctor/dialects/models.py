"""What a model's name tells of how it answers. A name that is not known tells nothing."""

import re

_MAKERS = {
    # Those with open weights come first, since many servers run them, each in its own way.
    "open": r"gpt-oss|gemma|llama|qwen|qwq|phi-?\d|granite|nemotron|hermes",
    "openai": r"gpt-|chatgpt|codex|(^|[/.])o\d",
    "anthropic": r"claude|anthropic|sonnet|opus|haiku",
    "google": r"gemini",
    "deepseek": r"deepseek",
    "amazon": r"nova|titan",
    "other": r"[sx]tral|glm|kimi|moonshot|minimax|grok|command-|sonar",
}
# From 5.1 to 5.4, the effort is `none` unless a request sets it.
_OPENAI_THINKER = re.compile(r"(^|[/.])o\d|codex|gpt-(5(?!\.[1-4]|.*chat)|[6-9])")
_GEMINI_VERSION = re.compile(r"gemini-(\d(?:\.\d)?)")
# A reply names the snapshot that such an alias stands for.
_SNAPSHOTS = {
    "gpt-3.5-turbo": "0125",
    "gpt-4": "0613",
    "gpt-4-turbo": "2024-04-09",
    "gpt-4o": "2024-08-06",
    "gpt-4o-mini": "2024-07-18",
    "o1": "2024-12-17",
    "o3-mini": "2025-01-31",
    **dict.fromkeys(("gpt-4.1", "gpt-4.1-mini", "gpt-4.1-nano"), "2025-04-14"),
    **dict.fromkeys(("o3", "o4-mini"), "2025-04-16"),
    **dict.fromkeys(("gpt-5", "gpt-5-mini", "gpt-5-nano"), "2025-08-07"),
    "gpt-5.1": "2025-11-13",
    "gpt-5.2": "2025-12-11",
    "claude-sonnet-4-5": "20250929",
    "claude-haiku-4-5": "20251001",
}


def maker_of(model: str | None) -> str | None:
    name = (model or "").lower()
    return next((maker for maker, pattern in _MAKERS.items() if re.search(pattern, name)), None)


def thinks_at_openai(model: str | None, effort: str | None) -> bool:
    if effort:
        return effort != "none"
    return bool(_OPENAI_THINKER.search(model or ""))


def gemini_version(model: str | None) -> float:
    """0 for a name that has none."""
    version = _GEMINI_VERSION.search(model or "")
    return float(version[1]) if version else 0


def as_in_reply(model: str | None) -> str | None:
    return f"{model}-{_SNAPSHOTS[model]}" if model in _SNAPSHOTS else model
