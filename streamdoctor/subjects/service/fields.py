"""Carrying the fields of earlier replies into later requests, where `{name}` stands for them."""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from streamdoctor.model import jsonio

_NAME = re.compile(r"\{([A-Za-z_][\w.-]*)\}")


class KnownFields:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}

    def learn(self, reply: Any) -> None:
        """A nested field is known by its path, such as `data.id`, and by its own name."""
        found: dict[str, str] = {}
        waiting = deque([("", "", reply)])
        while waiting:
            path, name, value = waiting.popleft()
            if isinstance(value, dict | list):
                members = value.items() if isinstance(value, dict) else enumerate(value)
                waiting += ((f"{path}{key}.", str(key), member) for key, member in members)
            elif value is not None:
                text = value if isinstance(value, str) else jsonio.dumps(value).decode()
                found.setdefault(name, text)
                found[path.removesuffix(".")] = text
        self.values |= found

    def unknown_in(self, text: str) -> str | None:
        return next((name for name in _NAME.findall(text) if name not in self.values), None)

    def filled(self, text: str, escape: Callable[[str], str] = str) -> str:
        """An unknown name stays as it is, since a body may have braces of its own."""

        def value_of(name: re.Match[str]) -> str:
            return escape(self.values[name[1]]) if name[1] in self.values else name[0]

        return _NAME.sub(value_of, text)
