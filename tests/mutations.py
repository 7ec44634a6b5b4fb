"""Strategies that damage a file, as bytes or as the JSON values in it."""

import json
import re

from hypothesis import strategies as st

_OBJECT_LINE = re.compile(rb"\{.*\}")
_ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    10**30,
    "",
    "x",
    "\ud800",
    "error",
    [],
    [None],
    [{}],
    {},
    {"type": []},
]
_ODD_BYTES = [
    b"",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b'"',
    b"\\",
    b"{",
    b"]",
    b":",
    b"&a ",
    b"*a",
    b"!!",
    b"\n\n",
]


@st.composite
def mutated_bytes(draw, body):
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(body)))
        body = body[:at] + draw(st.sampled_from(_ODD_BYTES)) + body[at + draw(st.integers(0, 8)) :]
    return body


@st.composite
def mutated_value(draw, value):
    """One value somewhere inside is replaced, or one key is left out."""
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else []
    )
    if not keys or not draw(st.integers(0, 5)):
        return draw(st.sampled_from(_ODD_VALUES))
    key, value = draw(st.sampled_from(keys)), value.copy()
    if draw(st.integers(0, 5)):
        value[key] = draw(mutated_value(value[key]))
    else:
        del value[key]
    return value


@st.composite
def mutated_events(draw, body):
    """Lines of JSON are changed, repeated or left out."""
    lines = body.split(b"\n")
    for _ in range(draw(st.integers(1, 4))):
        places = [at for at, line in enumerate(lines) if _OBJECT_LINE.search(line)]
        if not places:
            break
        at = draw(st.sampled_from(places))
        found = _OBJECT_LINE.search(lines[at])
        try:
            changed = json.dumps(draw(mutated_value(json.loads(found[0])))).encode()
        except ValueError:
            continue
        options = [lines[at].replace(found[0], changed)] * 3 + [
            b"",
            lines[draw(st.sampled_from(places))],
        ]
        lines[at] = draw(st.sampled_from(options))
    return b"\n".join(lines)
