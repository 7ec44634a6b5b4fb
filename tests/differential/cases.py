"""A case is a seeded answer, encoded in a dialect and then broken."""

import json
import random
from typing import NamedTuple

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests.answers import AWKWARD
from tests.differential.breaks import break_once

KINDS = ("text", "text", "text", "call", "call", "call", "reasoning", "refusal", "code")


class Case(NamedTuple):
    dialect: str
    # What makes the case again, and what was done to it.
    name: str
    body: bytes


def case(dialect_name, seed, number):
    chance = random.Random(f"{dialect_name} {seed} {number}")
    dialect = BY_NAME[dialect_name]
    encoded = dialect.encode(dialect.writer.fit(_answer(chance)))
    # A writer may use one object in several events.
    events = [(n, v if isinstance(v, bytes) else json.loads(json.dumps(v))) for n, v in encoded]
    [count] = chance.choices([0, 1, 2], [1, 16, 3])
    done = [break_once(events, dialect, chance) for _ in range(count)]
    name = f"{dialect_name} seed {seed} case {number}: {'; '.join(done) or 'unbroken'}"
    return Case(dialect_name, name, b"".join(dialect.frames(events)))


def _answer(chance):
    parts = tuple(_part(chance, number) for number in range(chance.randint(1, 3)))
    [finish] = chance.choices(["stop", "length", "filter", None], [34, 3, 1, 2])
    failure = Failure("server_error", "boom") if not finish and chance.random() < 0.5 else None
    usage = Tokens(chance.randint(10, 99), chance.randint(10, 99))
    return Answer(parts, finish, usage if chance.random() < 0.8 else None, failure)


def _part(chance, number):
    kind = chance.choice(KINDS)
    words = [f"{chance.choice(AWKWARD)}w{number}{n}" for n in range(chance.randint(1, 4))]
    if kind != "call":
        return Part(kind, "", signature="c2VhbA==" if kind == "reasoning" else None).with_deltas(
            words
        )
    text = json.dumps({"port": "".join(words)})
    cut = chance.randrange(len(text))
    call = Part(kind, "", f"call_{number}", chance.choice(["get_tide", "search"]))
    return call.with_deltas(piece for piece in (text[:cut], text[cut:]) if piece)
