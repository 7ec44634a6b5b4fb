"""How a request differs from the one that was recorded."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from streamdoctor.model import jsonio
from streamdoctor.model.errors import LimitExceeded
from streamdoctor.model.trace import Request
from streamdoctor.net.server import Incoming
from streamdoctor.probes.python import masking
from streamdoctor.storage import redact

# Gemini, Bedrock and Azure name the model in the path. The rest of a path follows the base URL.
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/?]+)")
_ABSENT = object()
_SHOWN_CHANGES = 3
_SHOWN_CHARACTERS = 56
_LEAD_CHARACTERS = 20


class RequestChange(NamedTuple):
    # Such as `messages[0].content`.
    field: str
    recorded: object
    sent: object


# LangChain asks for usage only at OpenAI's own address: when recorded, and not in a replay.
_OPENAI = "https://api.openai.com/"
_USAGE_UNASKED = RequestChange("stream_options", {"include_usage": True}, _ABSENT)


def is_comparable(recorded: Request | None) -> bool:
    """The recording says what was asked. Some tools write an empty body for one that they lost."""
    if recorded is None or recorded.body is None:
        return False
    return bool(recorded.body) or recorded.method != "POST"


def fits_other_bodies(recorded: Request | None) -> bool:
    """A request may be unchanged from it though their bodies are not equal."""
    if recorded is None or not recorded.body:
        return False
    asks_for_usage = recorded.url.startswith(_OPENAI) and "include_usage" in recorded.body
    return asks_for_usage or masking.MASK in recorded.body


def changes_from(recorded: Request | None, request: Incoming) -> list[RequestChange]:
    """What a recording does not hold, such as a masked credential, has not changed."""
    if recorded is None or not is_comparable(recorded):
        return []
    changes: list[RequestChange] = []
    models = [_MODEL_IN_PATH.search(url) for url in (recorded.url, request.path)]
    if models[0] and models[1]:
        changes += _compare("the path's model", unquote(models[0][1]), unquote(models[1][1]))
    old, new = recorded.body or "", request.body.decode(errors="replace")
    with contextlib.suppress(ValueError, LimitExceeded, RecursionError):
        old_json = jsonio.loads(old.encode("utf-8", "surrogatepass"))
        changes += _compare("", old_json, jsonio.loads(request.body))
        if recorded.url.startswith(_OPENAI):
            return [change for change in changes if change != _USAGE_UNASKED]
        return changes
    return [*changes, *_compare("", old, new)]


def describe(changes: list[RequestChange], request: Incoming) -> tuple[str, ...]:
    """Lines for a person, without the request's credentials."""
    if not changes:
        return ()
    _, secrets = redact.public_request(
        request.method, request.target, request.headers, request.body
    )
    masking.learn_environment()

    def public(value: object) -> str:
        text = "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
        return masking.masked_text(redact.scrub(text, secrets))

    lines = []
    for change in changes[:_SHOWN_CHANGES]:
        old, new = public(change.recorded), public(change.sent)
        start = max(0, len(os.path.commonprefix([old, new])) - _LEAD_CHARACTERS)  # noqa: RUF071
        field = redact.scrub(change.field, secrets) or "the body"
        lines.append(f"{field}: {_excerpt(old, start)} is now {_excerpt(new, start)}")
    if len(changes) > _SHOWN_CHANGES:
        lines.append(f"and {len(changes) - _SHOWN_CHANGES:,} more")
    return tuple(lines)


def _compare(field: str, old: object, new: object) -> Iterator[RequestChange]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{field}.{key}".removeprefix(".")
            yield from _compare(inner, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(old, list) and isinstance(new, list):
        for index in range(max(len(old), len(new))):
            yield from _compare(f"{field}[{index}]", _item(old, index), _item(new, index))
    elif isinstance(old, str) and isinstance(new, str):
        if not _fits(old, new):
            yield RequestChange(field, old, new)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield RequestChange(field, old, new)


def _item(items: list[object], index: int) -> object:
    return items[index] if index < len(items) else _ABSENT


def _fits(recorded: str, sent: str) -> bool:
    """Each mask in the recorded text stands for any text."""
    if masking.MASK not in recorded:
        return recorded == sent
    first, *middle, last = recorded.split(masking.MASK)
    if not sent.startswith(first):
        return False
    at = len(first)
    for part in middle:
        at = sent.find(part, at)
        if at < 0:
            return False
        at += len(part)
    return sent.endswith(last, at)


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN_CHARACTERS
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
