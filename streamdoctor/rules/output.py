"""Holding a program's output against the stream's value, and against its other runs."""

import re
from typing import Literal

from streamdoctor.decoding.accumulator import Accumulator
from streamdoctor.decoding.merges import PrefixMerge
from streamdoctor.decoding.reading import Reading
from streamdoctor.model.excerpt import line_diff, printable, shorten
from streamdoctor.model.exchanges import Profile
from streamdoctor.model.facts import Consumed, Deviation, Served, Uncaught, Unchecked
from streamdoctor.model.observation import Corruption, Observation, Ran
from streamdoctor.model.services import ServiceResponse
from streamdoctor.scenarios.scenario import Scenario

Expect = Literal["code", "text"]

# What a program may print between two values: white space around at most eight marks. It can match
# in one way only, or a wrong last value would take a time that is exponential in their number.
_SEPARATOR = r"\s*+(?:\W{0,7}[^\w\s])?\s*+"
_EVENT_START = re.compile(r"^data: ?\{[^\r\n\\]{8,40}", re.MULTILINE)
# Comments, white space, and the line ends that `repr` spells out.
_FRAMING = re.compile(r": keep-alive|\\[rn]|\s")
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
# One alone may come from cutting the text short.
_TWO_HALVES = _UNDECODED * 2


def output_against_recording(
    scenario: Scenario, seen: Observation, clean: Observation, expect: Expect | None
) -> Corruption | Deviation | Unchecked | None:
    """Return how a replay's output departs from the right one, or why that cannot be told."""
    fault, ran = scenario.fault, seen.ran
    is_broken = (fault and fault.breaks) or (scenario.shaped and scenario.turn.is_broken)
    if is_broken or ran.hung:
        return None
    answered = dict.fromkeys(scenario.turns[fact.recording] for fact in seen.all(Served))
    turns = [turn for turn in answered if turn.reading.is_stream]
    streams = [turn.reading for turn in turns]
    is_cut_short = any(turn.outcome == "truncated" for turn in turns)
    if is_cut_short and not (fault or scenario.shaped or expect) and has_crashed(seen):
        return Unchecked(why="exit: the program failed, but the recording itself ends early")
    if not turns or any(turn.is_broken for turn in turns):
        return Unchecked(why="--expect: the recorded stream is not whole") if expect else None
    if expect:
        return corruption_in(ran.output or "", streams, expect)
    if _has_yielded_nothing(seen) and any(each.expected.joined("text") for each in streams):
        return Unchecked(why="answer: the stream has text, and the target yielded none")
    if fault and fault.varies and not (scenario.shaped or seen.first(ServiceResponse)):
        return deviation_of(ran, clean.ran, fault.varies, streams)
    return None


def has_crashed(seen: Observation) -> bool:
    return seen.ran.has_failed or bool(seen.all(Uncaught))


def _has_yielded_nothing(seen: Observation) -> bool:
    consumed = seen.first(Consumed)
    return consumed is not None and consumed.text == "" and not consumed.error


def corruption_in(
    output: str, streams: list[Reading], expect: Expect
) -> Corruption | Unchecked | None:
    """An agent may print the values of all its turns, or only those of the last."""
    got = output.strip()
    right = [stream.expected for stream in streams]
    wanted = _values(right, expect)
    if _shows(got, right, expect):
        return None if wanted else Unchecked(why=f"--expect: the stream holds no {expect}")
    field = "code[0]" if expect == "code" and len(wanted) == 1 else expect
    guessed = [Accumulator(PrefixMerge).apply(stream.updates) for stream in streams]
    departure = None
    if _shows(got, guessed, expect):
        wrong = (each for g, r in zip(guessed, right, strict=True) for each in g.corruptions(r))
        departure = next((each.departure for each in wrong if each.field.startswith(expect)), None)
    return Corruption(field=field, right="\n".join(wanted), got=got, departure=departure)


def deviation_of(
    varied: Ran, clean: Ran, what: Literal["framing", "reads"], streams: list[Reading]
) -> Deviation | Unchecked | None:
    if varied.exit_code is None or is_same_result(varied, clean):
        return None
    evidence = [] if varied.output == clean.output else line_diff(_text(clean), _text(varied))
    if varied.error and varied.error != clean.error:
        how = f"raised {printable(varied.error)}"
    elif varied.exit_code != clean.exit_code:
        how, evidence = f"exited {varied.exit_code}", [printable(shorten(varied.last_error, 100))]
    elif not _relays(_text(clean), streams):
        how = "gave other output"
    elif _FRAMING.sub("", _text(clean)) == _FRAMING.sub("", _text(varied)):
        return None
    else:
        return Unchecked(why="output: the program prints the stream's own framing, which varies")
    return Deviation(varied=what, how=how, evidence=tuple(evidence))


def split_character_in(varied: Ran, clean: Ran, profile: Profile) -> Deviation | None:
    """Find a character whose halves were decoded alone, in a text that is not compared whole."""
    if profile.shows_whole_text:
        return None
    lines = (line for line in _text(varied).splitlines() if _TWO_HALVES in line)
    line = next((line for line in lines if not line.replace(_UNDECODED, "").isascii()), None)
    if line is None or _UNDECODED in _text(clean):
        return None
    evidence = (printable(shorten(line, 100)),)
    return Deviation(varied="reads", how="printed a broken character", evidence=evidence)


def is_same_result(one: Ran, other: Ran) -> bool:
    return (one.output, one.exit_code, one.error) == (other.output, other.exit_code, other.error)


def _values(assemblies: list[Accumulator], expect: Expect) -> list[str]:
    each = (a.code() if expect == "code" else (a.joined("text"),) for a in assemblies)
    return [value.strip() for values in each for value in values if value.strip()]


def _shows(output: str, assemblies: list[Accumulator], expect: Expect) -> bool:
    every, last = _values(assemblies, expect), _values(assemblies[-1:], expect)
    choices = [every, last] if last else [every]
    return any(re.fullmatch(_SEPARATOR.join(map(re.escape, c)), output) for c in choices)


def _text(ran: Ran) -> str:
    return ran.output or ""


def _relays(output: str, streams: list[Reading]) -> bool:
    """The output holds an event just as it was sent, so it rightly follows the framing."""
    starts = (_EVENT_START.search(stream.head.decode(errors="replace")) for stream in streams)
    return any(start and start[0] in output for start in starts)
