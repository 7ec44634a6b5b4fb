"""JSON through orjson, with the standard library for the values that orjson refuses or rounds."""

import dataclasses
import json
import re
from typing import Any

import orjson

from streamdoctor.model import limits
from streamdoctor.model.errors import LimitExceeded

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
# orjson turns an integer past 64 bits into a float.
_LONG_NUMBER = re.compile(rb"[:,\[] ?-?\d{19}")


def loads(raw: bytes | str) -> Any:
    """Parse exactly. Raises ValueError for what is not JSON, LimitExceeded for deep nesting."""
    if isinstance(raw, str):
        raw = raw.encode("utf-8", "surrogatepass")
    try:
        return refine(raw, orjson.loads(raw))
    except orjson.JSONDecodeError:
        return _loads_slowly(raw)


def refine(raw: bytes, value: Any) -> Any:
    """Make what orjson parsed from `raw` equal to what `loads` gives."""
    if _LONG_NUMBER.search(raw):
        return _loads_slowly(raw)
    return _checked(raw, value)


def loads_or(raw: bytes | str, default: Any = None) -> Any:
    try:
        return loads(raw)
    except ValueError:
        return default


def parsed(text: str) -> Any:
    """JSON text as its value. Any other text, and JSON that is nested too deep, stays as it is."""
    try:
        return loads(text)
    except (ValueError, LimitExceeded):
        return text


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else 0)
    except orjson.JSONEncodeError:
        text = json.dumps(value, separators=(",", ":"), sort_keys=sort_keys, default=_fields)
        return text.encode()


def plain(value: Any) -> Any:
    """A record as the dicts and lists that a reader of its JSON would get."""
    return loads(dumps(value))


def first_surrogate(text: str) -> re.Match[str] | None:
    # Encoding is many times quicker than searching.
    try:
        for start in () if text.isascii() else range(0, len(text), limits.MIB):
            text[start : start + limits.MIB].encode()
    except UnicodeEncodeError:
        return _SURROGATE.search(text)
    return None


def repaired(text: str) -> str:
    """Join the halves of a character that JSON escapes split. A lone half becomes U+FFFD."""
    if not first_surrogate(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _fields(value: Any) -> Json:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _loads_slowly(raw: bytes) -> Any:
    try:
        text = raw.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        text = raw.decode("utf-8", "replace")
    try:
        # NaN and Infinity become null, so that whatever is read can be written as JSON again.
        return _checked(raw, json.loads(text, parse_constant=lambda _: None))
    except RecursionError:
        raise limits.too_deep() from None


def _checked(raw: bytes, value: Any) -> Any:
    if len(raw) <= 2 * limits.NESTING or raw.count(b"[") + raw.count(b"{") <= limits.NESTING:
        return value
    level = [value]
    for _ in range(limits.NESTING):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
        if not level:
            return value
    raise limits.too_deep()
