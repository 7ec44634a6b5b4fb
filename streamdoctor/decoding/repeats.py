"""The fast case: a run of events that differ from the one before in their delta's text alone."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson

from streamdoctor.framing.events import Events
from streamdoctor.model.jsonio import Json

Path = tuple[str | int, ...]


def path_to(text: str, value: Any) -> Path | None:
    """Where `text` is in a JSON value, if it is there exactly once."""
    paths = list(islice(_paths(text, value), 2))
    return paths[0] if len(paths) == 1 else None


def _paths(text: str, value: Any) -> Iterator[Path]:
    for key, child in value.items() if type(value) is dict else enumerate(value):
        if child == text:
            yield (key,)
        elif type(child) in (dict, list):
            yield from ((key, *path) for path in _paths(text, child))


def put(value: Json, path: Path, text: str) -> None:
    _holder(value, path)[path[-1]] = text


def _holder(value: Any, path: Path) -> Any:
    for key in path[:-1]:
        value = value[key]
    return value


def read_repeats(
    events: Events, start: int, model: Json, path: Path, unread: tuple[str, ...]
) -> list[str]:
    """The deltas of the events from `start` that repeat `model`, the one before. It is spoilt."""
    texts: list[str] = []
    varying = [key for key in unread if key in model and key != path[0]]
    holder, leaf = _holder(model, path), path[-1]
    following = map(events.data.__getitem__, range(start, len(events)))
    with suppress(ValueError, LookupError, TypeError):
        for value in map(orjson.loads, following):
            text = value
            for step in path:
                text = text[step]
            holder[leaf] = text
            for key in varying:
                model[key] = value[key]
            if value != model or type(text) is not str or not text:
                break
            texts.append(text)
    name, *names = events.names[start - 1 : start + len(texts)]
    if names.count(name) < len(names):
        del texts[next(at for at, other in enumerate(names) if other != name) :]
    return texts
