"""Continuing a turn that the request has begun, so that the whole of it is well formed."""

import json
import re

from streamdoctor.model.answer import Part
from streamdoctor.scenarios.made_up.words import Words

_JSON_START = re.compile(r"(?:\A\s*|```(?:json)?\s*|>\s*|[:\n]\s*)([{\[].*)", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*("|$)')
_CLOSERS = {"{": "}", "[": "]"}
# One of these finishes the member or the item that a prefill stops in.
_ENDINGS = ('"answer":"…"', '"…"', '…"', '":"…"', ':"…"', "")


def json_continuation(prefill: str, words: Words) -> str | None:
    """Return what makes the prefill's JSON whole, or None if it has begun none."""
    start = _JSON_START.search(prefill)
    if not start:
        return None
    open_brackets: list[str] = []
    for character in _STRING.sub("", start[1]):
        if character in _CLOSERS:
            open_brackets.append(_CLOSERS[character])
        elif open_brackets and character == open_brackets[-1]:
            open_brackets.pop()
    marker = words.marker()
    for ending in _ENDINGS if open_brackets else ():
        rest = ending.replace("…", marker) + "".join(reversed(open_brackets))
        try:
            json.loads(start[1] + rest)
        except (ValueError, RecursionError):
            continue
        return rest + _closing(prefill[: start.start(1)])
    return None


def continued(prefill: str, prose: Part) -> Part:
    """Return the prose as it follows the prefill, and closes what that has opened."""
    first, *rest = prose.deltas
    gap = " " if prefill[-1:].isalnum() else ""
    return prose.with_deltas([gap + first, *rest, *filter(None, [_closing(prefill)])])


def _closing(prefill: str) -> str:
    fence = "\n```" if prefill.count("```") % 2 else ""
    tags = [tag for tag in re.findall(r"<([\w-]+)>", prefill) if f"</{tag}>" not in prefill]
    return fence + "".join(f"</{tag}>" for tag in reversed(tags))
