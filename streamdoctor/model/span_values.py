"""A span's values, without what changes from one run or folder to the next."""

import re
from collections.abc import Mapping
from typing import Any

from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Span

# These are matched against a name's words, joined by dots: `ai.response.ms.to.first.chunk`.
_CHANGING_NAME = re.compile(
    r"^(?:code|host|process|thread)\."
    r"|(?:^|\.)(?:time|timestamp|duration|latency|elapsed|ttft|ttfb|per\.second|ms\.to|stacktrace"
    r"|traceback)(?:\.|$)"
    r"|(?:^|\.)(?:port|pid|cwd|ms|ns|seconds|at|created)$"
)
_ID_NAME = re.compile(r"(?:^|\.)(?:id|uuid)$")
_CHANGING_TEXT = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"(?s)Traceback \(most recent call last\):.*|\n[ \t]+at \S.*", "<stack trace>"),
        (r"https?://(?:localhost|127\.[\d.]+|\[::1\])[^\s\"'\\)]*", "<local url>"),
        (r"(?:(?<=localhost)|(?<=127\.0\.0\.1)|(?<=::1\])|(?<=\.py)):\d{4,5}\b", ""),
        (r"(?<=port[= ])\d+|(?<=127\.0\.0\.1', )\d+", ""),
        (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b0x[0-9a-f]{6,}\b", "<id>"),
        (r"(?<![0-9a-zA-Z])[0-9a-f]{16,}\b", "<id>"),
        (r"\b1\d{9}(?:\d{3}|\.\d+)?\b|\b\d+\.\d+ ?(?:ms|s|seconds)\b", "<time>"),
        (r"(?<![\w:/<.])(?:/|[A-Z]:\\+)(?!v\d|api/)(?:[\w.@+-]+[/\\]+)+[\w.@+-]*", "<path>"),
    )
]


def normalised(span: Span) -> Span:
    error = span.error and normalised_text(span.error)
    return Span(
        normalised_text(span.name), span.status, normalised_attributes(span.attributes), error
    )


def normalised_text(text: str) -> str:
    for pattern, stand_in in _CHANGING_TEXT:
        text = pattern.sub(stand_in, text)
    return text


def normalised_attributes(attributes: Mapping[str, Any], prefix: str = "") -> Json:
    """Sorted, with nested objects as dotted names, and with nothing for a null."""
    flat: Json = {}
    for name, value in sorted(attributes.items()):
        words = _words(name)
        if value is None or _CHANGING_NAME.search(words):
            continue
        if isinstance(value, dict):
            flat |= normalised_attributes(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = "<id>" if _ID_NAME.search(words) else _normalised_value(value)
    return flat


def _words(name: str) -> str:
    return re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", ".", name).lower()


def _normalised_value(value: Any) -> Any:
    if isinstance(value, dict):
        return normalised_attributes(value)
    if isinstance(value, list):
        return list(map(_normalised_value, value))
    return normalised_text(value) if isinstance(value, str) else value
