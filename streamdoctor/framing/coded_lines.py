"""Lines such as `0:"Hello"`, a code and a JSON value, as version 4 of Vercel's AI SDK sends them.

An event is named by its code, and its data is the object `{"0":"Hello"}`. So all that reads or
changes events finds an object here, as it does in every other framing.
"""

import re

from streamdoctor.framing.json_values import Ndjson

# Each code with the start of the type that it takes, so that little else passes for such a line.
FIRST_LINE = re.compile(rb'[03g]:"|[28]:\[|[4-69a-fh-k]:\{')
_LINE = re.compile(rb"([0-9a-z]):(.*)", re.DOTALL)
_DATA = re.compile(rb'\{"([0-9a-z])":(.*?)\}?', re.DOTALL)


class CodedLines(Ndjson):
    name = "coded-lines"
    content_type = "text/plain; charset=utf-8"

    @staticmethod
    def event_in(line: bytes) -> tuple[bytes, bytes]:
        coded = _LINE.fullmatch(line)
        return (coded[1], b'{"%b":%b}' % coded.groups()) if coded else (b"", line)


def encode(data: bytes) -> bytes:
    coded = _DATA.fullmatch(data)
    return (b"%b:%b" % coded.groups() if coded else data) + b"\n"
