"""What a terminal, a container's log or Markdown does to every line of a text, undone."""

import re
from itertools import pairwise
from typing import NamedTuple

from streamdoctor.storage.importers import printed

LINE_END = re.compile(r"\r{0,2}\n|\r")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_FENCE = re.compile(r"[\s>]*(?:```|~~~)[\w`~-]*\s*")
# A Markdown quote, docker compose, kubectl's --prefix, and the --timestamps of both.
_MARGIN = re.compile(
    r"(?: *> ?)+|[\w.-]+ +\|(?: |$)|\[pod/\S+\](?: |$)|\d{4}-\d\d-\d\dT[\d:.]+Z(?: |$)"
)
_MOST_MARGINS = 4
_WIDEST_SCREEN = 300
_QUOTED = re.compile(r"""(b?)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(?=\s*$)""")
_QUOTE = re.compile(r"""(?<!\w)(?:b['"]|['"](?=data:|event:|:|\{|\\n|['"]\s*$))""")
_EVENT_NAME = re.compile(r"event: ?[\w.-]+$")


class PastedLine(NamedTuple):
    # Its line in the file, from 1.
    number: int
    text: str


def without_margins(text: str) -> list[PastedLine]:
    plain = LINE_END.split(_COLOUR.sub("", text.removeprefix("\ufeff")))
    lines = [PastedLine(number, line) for number, line in enumerate(plain, 1)]
    # A fence within google-genai's triple quotes is a part of the answer.
    if '="""' not in text:
        lines = [line for line in lines if not _FENCE.fullmatch(line.text)]
    for _ in range(_MOST_MARGINS):
        if not all(_MARGIN.match(line.text) for line in lines if line.text):
            break
        lines = [PastedLine(number, _MARGIN.sub("", line, count=1)) for number, line in lines]
    indents = (len(line) - len(line.lstrip(" \t")) for _, line in lines if line.strip())
    indent = min(indents, default=0)
    return [PastedLine(number, line[indent:]) for number, line in lines]


def unwrapped(lines: list[PastedLine]) -> list[PastedLine]:
    """Each line of the greatest width joined to the next. The width is in bytes for `fold`."""
    widths = [len(line.text) for line in lines]
    sizes = [len(as_bytes(line.text)) for line in lines]
    if sizes.count(max(sizes)) > widths.count(max(widths)):
        widths = sizes
    full = max(widths)
    # A prefix that was added after the wrap would end up within the answer.
    has_prefix = len({line.text[0] for line in lines if line.text}) == 1
    if widths.count(full) < 2 or has_prefix:
        return lines
    groups = [[lines[0]]]
    for (before, line), width in zip(pairwise(lines), widths, strict=False):
        ends_name = _EVENT_NAME.search(before.text) and "data:" in line.text
        if width == full and line.text and not ends_name:
            groups[-1].append(line)
        else:
            groups.append([line])
    # `fold` may cut a character in two, which is whole again as bytes.
    return [
        PastedLine(group[0].number, as_text(b"".join(as_bytes(line.text) for line in group)))
        for group in groups
    ]


def seem_wrapped(lines: list[PastedLine]) -> bool:
    """Several events break where the next word would not have fitted, or one at the full width.

    A server that leaves a newline unescaped breaks an event too, but at any column.
    """
    full = max(len(line.text) for line in lines)
    breaks = 0
    for before, line in pairwise(line.text for line in lines):
        is_open = before.count("{") > before.count("}") or before == "data:"
        if is_open and line.strip() and not line.startswith(("data:", "event:")):
            if len(before) == full <= _WIDEST_SCREEN:
                return True
            breaks += len(before) + 1 + len(line.split()[0]) > full
    return breaks >= 2


def unquoted(lines: list[PastedLine]) -> list[PastedLine]:
    """Lines such as b'data: ...' as what they quote, be that a line or a read from the socket."""
    contents = [_quoted(line.text) for line in lines]
    are_reads = any(b"\n" in content for content in contents if content)
    found, unfinished, start = [], bytearray(), 0
    for line, content in zip(lines, contents, strict=True):
        if content is None:
            found.append(line)
        elif not are_reads:
            found.append(PastedLine(line.number, as_text(content)))
        else:
            for piece in re.findall(rb"[^\n]*\n|[^\n]+", content):
                start = start if unfinished else line.number
                unfinished += piece
                if piece.endswith(b"\n"):
                    found.append(PastedLine(start, as_text(bytes(unfinished).rstrip(b"\r\n"))))
                    unfinished.clear()
    if unfinished:
        found.append(PastedLine(start, as_text(bytes(unfinished))))
    return found


def _quoted(line: str) -> bytes | None:
    start = _QUOTE.search(line)
    # A quote that follows a bracket or an `=` is a value within an object.
    if not start or re.search(r"""[{("']|=$""", line[: start.start()]):
        return None
    quoted = _QUOTED.match(line, start.start())
    try:
        return printed.literal(quoted[0]) if quoted else None
    except printed.Unreadable:
        return None


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
