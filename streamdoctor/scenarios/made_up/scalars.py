"""A string or a number that fits a JSON Schema, or else the nearest that was found."""

import math
from base64 import b64encode
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

from streamdoctor.dialects.asking import string_at
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up import patterns
from streamdoctor.scenarios.made_up.words import Words

_LARGEST_COUNT = 10_000
_LARGEST_NUMBER = 1e100
_SMALLEST_STEP = 1e-100


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST_NUMBER


def count_in(schema: Json, keyword: str, default: int) -> int:
    count = schema.get(keyword)
    if not is_number(count):
        return default
    return max(0, min(int(schema[keyword]), _LARGEST_COUNT))


def string_for(schema: Json, words: Words) -> str:
    least = count_in(schema, "minLength", 0)
    most = count_in(schema, "maxLength", _LARGEST_COUNT)
    free = words.marker()
    while len(free) < least:
        free += words.marker()
    free = free[:most]
    format = string_at(schema, "format") or string_at(schema, "contentEncoding")
    plain = [*_formatted(format, words), free, free.upper(), free.capitalize()]
    pattern = string_at(schema, "pattern") or ""
    for text in chain(plain, patterns.attempts(pattern, least, words.random)):
        if least <= len(text) <= most and patterns.matches(pattern, text):
            return text
    return plain[0]


def _formatted(format: str | None, words: Words) -> list[str]:
    """A tool may act on what it is given, so addresses are from the reserved ranges."""
    number = words.random.randint(10, 28)
    match format:
        case "date":
            return [f"2026-03-{number}"]
        case "date-time":
            return [f"2026-03-{number}T09:30:00Z"]
        case "time":
            return [f"09:{number}:00Z", f"09:{number}:00"]
        case "duration":
            return [f"P{number}D"]
        case "uri" | "url" | "iri" | "uri-reference" | "iri-reference":
            return [f"https://{words.marker()}.invalid/page"]
        case "email" | "idn-email":
            return [f"{words.marker()}@example.com"]
        case "hostname" | "idn-hostname":
            return [f"{words.marker()}.invalid"]
        case "ipv4" | "ipvanyaddress":
            return [f"192.0.2.{number}"]
        case "ipv6":
            return [f"2001:db8::{number}"]
        case "uuid" | "uuid4" | "guid":
            digits = words.random.randbytes(15).hex()
            return [f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-8{digits[15:18]}-{digits[18:]}"]
        case "byte" | "base64" | "base64url":
            return [b64encode(words.marker().encode()).decode()]
        case "json-pointer":
            return [f"/{words.marker()}"]
    return []


def number_for(schema: Json, words: Words, *, is_whole: bool) -> int | float:
    """A small whole number, if one fits."""
    wish = words.random.randint(2, 9)
    low, excludes_low = _bound(schema, "minimum", "exclusiveMinimum", sign=1)
    high, excludes_high = _bound(schema, "maximum", "exclusiveMaximum", sign=-1)
    for step in _steps(schema, low, high, is_whole):
        first = last = None
        if low is not None:
            first = math.floor(low / step) + 1 if excludes_low else math.ceil(low / step)
        if high is not None:
            last = math.ceil(high / step) - 1 if excludes_high else math.floor(high / step)
        if first is None or last is None or first <= last:
            number = step * _between(first, last, math.ceil(wish / step), words)
            return int(number) if number.denominator == 1 else float(number)
    return wish


def _bound(schema: Json, closed: str, open: str, sign: int) -> tuple[Fraction | None, bool]:
    """The tighter of two bounds, and whether it is itself ruled out."""
    bounds = []
    if is_number(schema.get(closed)):
        # In draft 4, the other keyword is a flag on this one.
        bounds.append((Fraction(str(schema[closed])), schema.get(open) is True))
    if is_number(schema.get(open)):
        bounds.append((Fraction(str(schema[open])), True))
    if not bounds:
        return None, False
    return max(bounds, key=lambda bound: (sign * bound[0], bound[1]))


def _steps(
    schema: Json, low: Fraction | None, high: Fraction | None, is_whole: bool
) -> Iterator[Fraction]:
    """What the number may be a multiple of, with the roundest first."""
    if is_number(schema.get("multipleOf")) and schema["multipleOf"] > _SMALLEST_STEP:
        step = Fraction(str(schema["multipleOf"]))
        yield Fraction(step.numerator)
        if not is_whole:
            yield step
        return
    yield Fraction(1)
    if not is_whole and low is not None and high is not None:
        yield from (Fraction(1, 10**digits) for digits in range(1, 16))


def _between(first: int | None, last: int | None, wish: int, words: Words) -> int:
    """The wish if it is in the range, and else a number near the end that is closest to it."""
    if first is not None and wish < first:
        return words.random.randint(first, first + 7 if last is None else min(last, first + 7))
    if last is not None and wish > last:
        return words.random.randint(last - 7 if first is None else max(first, last - 7), last)
    return wish
