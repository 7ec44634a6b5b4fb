"""Long synthetic streams, with the fields that the providers really send on each delta."""

import random
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.trace import Chunks, End, Response, Trace
from streamdoctor.storage import recording

_WORDS = (
    "the tide turns at six and ferry leaves from north pier unless wind picks up a of to in it is "
    "harbour timetable crossing passengers weather forecast tomorrow morning café 42"
)
_TOKENS = [*(f" {word}" for word in _WORDS.split()), ",", ".", "\n", "ing", "The", ' "']


def events(name: str, deltas: int, parts: int = 1) -> Iterator[bytes]:
    chance, dialect = random.Random(deltas), BY_NAME[name]
    texts = (("The", *chance.choices(_TOKENS, k=deltas // parts - 1)) for _ in range(parts))
    answer = Answer(
        tuple(Part("text", "").with_deltas(text) for text in texts),
        usage=Tokens(1, deltas),
        model="demo-2026-01-01",
    )
    for event in dialect.encode(dialect.writer.fit(answer)):
        _, value = event
        if isinstance(value, dict) and dialect.provider == "openai":
            value["obfuscation"] = chance.randbytes(chance.randrange(1, 7)).hex()
        yield dialect.frame(event)


def save_body(path: Path, chunks: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(chunks)
    return path


def save_recording(path: Path, chunks: Iterable[bytes]) -> Path:
    """One event to a chunk, some 20 ms apart."""

    def body() -> Iterator[Chunks | End]:
        chance, clock, rest = random.Random(0), 0.3, iter(chunks)
        while data := list(islice(rest, 1000)):
            yield Chunks(data, [clock := clock + chance.uniform(0.01, 0.03) for _ in data])
        yield End(time=clock)

    response = Response(200, {"content-type": "text/event-stream"}, 0.3)
    recording.save(Trace(body=body, response=response), path, overwrite=True)
    return path
