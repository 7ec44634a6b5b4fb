"""Parsing a whole JSON or YAML document as plain data, within the limits."""

import json
from typing import Any

from streamdoctor.framing import detect
from streamdoctor.framing.events import Events
from streamdoctor.model import jsonio, limits
from streamdoctor.model.errors import LimitExceeded, StreamdoctorError

_ALIAS_GROWTH = 100


def looks_like_json(text: bytes) -> bool:
    return text[:4096].lstrip().startswith((b"{", b"["))


def values_in(text: bytes) -> tuple[list[Any], list[str]]:
    """A file's JSON values or YAML documents, and what is wrong with each value that is damaged."""
    if not looks_like_json(text):
        return from_yaml(text), []
    try:
        return [from_json(text)], []
    except LimitExceeded:
        raise
    except StreamdoctorError:
        values, damage = _several_values(text)
        if not values:
            raise
        return values, damage


def _several_values(text: bytes) -> tuple[list[Any], list[str]]:
    """One to a line, or one after another as jq prints them."""
    framer, events = detect.choose(text.lstrip()[: detect.HEAD_BYTES])(), Events()
    if framer.name == "json-array":
        return [], []
    framer.feed(text + b"\n", events)
    framer.flush(events)
    values, damage = [], []
    for data, line in zip(events.data, events.lines, strict=True):
        if (value := jsonio.loads_or(data)) is None:
            damage.append(f"line {line} is not valid JSON")
        else:
            values.append(value)
    if framer.cut:
        damage.append("the file stops in the middle of it")
    return values, damage


def from_json(text: bytes) -> Any:
    try:
        return jsonio.loads(text)
    except json.JSONDecodeError as error:
        raise StreamdoctorError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise StreamdoctorError(f"it is not valid JSON: {error}") from None


def from_yaml(text: bytes) -> list[Any]:
    """No tag runs anything: an unknown one is read as the plain value under it."""
    import yaml

    def plain(loader: Any, tag: str, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return _python_value(tag, loader.construct_mapping(node, deep=True))
        if isinstance(node, yaml.SequenceNode):
            return _python_value(tag, loader.construct_sequence(node, deep=True))
        return loader.construct_scalar(node)

    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor("!binary", yaml.SafeLoader.construct_yaml_binary)
    loader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)
    loader.add_multi_constructor("", plain)
    try:
        _check_size(yaml.parse(text, loader), len(text))
        return list(yaml.load_all(text, loader))
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        raise StreamdoctorError(f"{place} is not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        cause = f"unacceptable character #x{error.character:04x}: {error.reason}"
        raise StreamdoctorError(f"it is not valid YAML: {cause}") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        raise StreamdoctorError(f"it is not valid YAML: {error}") from None


def _python_value(tag: str, value: Any) -> Any:
    """The text or bytes in an object that vcrpy wrote, such as an `istr` or a `BytesIO`."""
    if "python/object" in tag:
        match value:
            case [str(text)] | {"args": [str(text)]}:
                return text
            case [bytes(data)] | {"state": [bytes(data), *_]}:
                return data
    return value


def _check_size(events: Any, size: int) -> None:
    """Deep nesting overflows the loader's stack, and aliases can multiply a small file."""
    import yaml

    total = 0
    anchors: dict[str | None, int] = {}
    parents: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            parents.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = parents.pop()
            anchors[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = len(event.value) + 1
            total += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            total += anchors.get(event.anchor, size * _ALIAS_GROWTH)
        if len(parents) > limits.NESTING:
            raise limits.too_deep()
        if total > size * _ALIAS_GROWTH:
            raise LimitExceeded(f"its aliases expand past {_ALIAS_GROWTH} times its size")
