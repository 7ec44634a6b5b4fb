"""Parsing a whole JSON or YAML document as plain data, within the limits."""

import json
from typing import Any

from streamdoctor.model import jsonio, limits
from streamdoctor.model.errors import LimitExceeded, StreamdoctorError

_ALIAS_GROWTH = 100


def looks_like_json(text: bytes) -> bool:
    return text[:4096].lstrip().startswith((b"{", b"["))


def values_in(text: bytes) -> tuple[list[Any], list[str]]:
    """A file's JSON value, JSON lines or YAML documents, and what is wrong with any other line."""
    if not looks_like_json(text):
        return from_yaml(text), []
    lines = text.strip().split(b"\n", 1)
    if len(lines) == 1 or jsonio.loads_or(lines[0]) is None:
        return [from_json(text)], []
    values, damage = [], []
    for number, line in enumerate(text.split(b"\n"), 1):
        if (value := jsonio.loads_or(line)) is not None:
            values.append(value)
        elif line.strip():
            damage.append(f"line {number} is not valid JSON")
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
