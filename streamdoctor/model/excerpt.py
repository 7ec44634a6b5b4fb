"""Short, harmless views of untrusted text, for messages and evidence."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from operator import ne

# Control characters, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub's runner obeys `::name::` at the start of a line, and `##[name]` anywhere in one.
_CI_COMMAND = re.compile(r"^\s*:(?=:)|##\[", re.MULTILINE)
_WHITESPACE = str.maketrans({"\n": "⏎", "\t": "⇥", "\r": "␍"})
_CONTEXT_LINES = 2
_DIFF_LINES = 40
_WIDTH = 68

# What happened to which old lines and which new ones.
Opcode = tuple[str, int, int, int, int]


def printable(text: str) -> str:
    """One line in which nothing can act on a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))


def escaped_for_ci(lines: str) -> str:
    """With nothing that a CI runner, reading its log, would take for a command."""
    return _CI_COMMAND.sub(lambda mark: f"{mark[0][:-1]}\\x{ord(mark[0][-1]):x}", lines)


def shorten(text: str, width: int = _WIDTH) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def quote(text: str, width: int = 40) -> str:
    return printable(json.dumps(shorten(text, width), ensure_ascii=False))


def visible(text: str) -> str:
    """Show line ends, tabs and trailing spaces."""
    body = text.rstrip(" ")
    return printable(body.translate(_WHITESPACE)) + "·" * (len(text) - len(body))


def listed(names: Iterable[str], most: int = 5) -> str:
    """Return the first few with commas between them, and a count of the rest."""
    shown = [printable(shorten(name, 60)) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def where_they_part(first: str, second: str, width: int = 56) -> tuple[str, str]:
    """The same window on two texts, around their first difference."""
    start = max(0, _common_start(first, second) - width // 3)
    lead = "…" if start else ""
    one, other = (shorten(text[start : start + width + 1], width) for text in (first, second))
    return lead + visible(one), lead + visible(other)


def line_diff(old: str, new: str) -> list[str]:
    """A unified diff of bounded size, with whitespace made visible on the changed lines."""
    lines = list(_diff_lines(*(text.split("\n") if text else [] for text in (old, new))))
    if len(lines) > _DIFF_LINES + 1:
        lines[_DIFF_LINES:] = [f"… and {len(lines) - _DIFF_LINES:,} more lines"]
    return lines


def _diff_lines(old: list[str], new: list[str]) -> Iterator[str]:
    def context(lines: list[str]) -> Iterator[str]:
        return ("  " + printable(shorten(line)) for line in lines)

    for tag, old_start, old_end, new_start, new_end in _opcodes(old, new):
        gone, come = old[old_start:old_end], new[new_start:new_end]
        if tag == "equal":
            head = gone[:_CONTEXT_LINES] if old_start or new_start else []
            is_last = old_end == len(old) and new_end == len(new)
            tail = [] if is_last else gone[len(head) :][-_CONTEXT_LINES:]
            yield from context(head)
            if tail and len(head) + len(tail) < len(gone):
                yield f"@@ line {old_end - len(tail) + 1}"
            yield from context(tail)
        elif len(gone) == len(come) and max(map(len, gone + come)) > _WIDTH:
            for pair in zip(gone, come, strict=True):
                before, after = where_they_part(*pair, _WIDTH)
                yield from ("- " + before, "+ " + after)
        else:
            yield from ("- " + visible(shorten(line)) for line in gone)
            yield from ("+ " + visible(shorten(line)) for line in come)


def _opcodes(old: list[str], new: list[str]) -> list[Opcode]:
    from rapidfuzz.distance import Levenshtein

    # The shortest diff of a damaged program followed by a whole copy of it deletes the first, and
    # so hides the damage. Lines are therefore paired from the top for as long as they are alike.
    codes: list[Opcode] = []
    at = 0
    while len(codes) < _DIFF_LINES:
        start, at = at, at + _common_start(old[at:], new[at:])
        codes += [("equal", start, at, start, at)] * (at > start)
        if old[at + 1 : at + 2] != new[at + 1 : at + 2] or at + 1 >= min(len(old), len(new)):
            break
        codes.append(("replace", at, at + 1, at, at + 1))
        at += 1
    # Alignment is quadratic, and the diff is cut long before this window ends.
    window = slice(at, at + 2000)
    return codes + [
        (code.tag, at + code.src_start, at + code.src_end, at + code.dest_start, at + code.dest_end)
        for code in Levenshtein.opcodes(old[window], new[window])
    ]


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def stream_name(source: str, index: int) -> str:
    return printable(source) + (f"#{index}" if index else "")
