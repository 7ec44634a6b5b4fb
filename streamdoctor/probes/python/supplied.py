"""Hiding the base-URL variables that `record` set unasked, wherever they would change a choice.

Code that asks whether one is set hears that it is not, as in production, and its calls are led from
the address that it then chooses. A provider's SDK, `os.environ[name]` and child processes get it.
"""

import json
import os
import sys
from typing import Any

from . import SUPPLIED_VARIABLE

# They fall back on the very address that the variable stands for.
_SDKS = ("openai.", "anthropic.", "google.genai.", "cohere.")
_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", __name__)

# For each hidden variable, its value and the origin that it stands for.
_hidden: dict[str, tuple[str, str]] = {}


def hide() -> None:
    environ: Any = os.environ
    for name, (value, origin) in json.loads(environ.get(SUPPLIED_VARIABLE, "{}")).items():
        if environ.get(name) == value:
            _hidden[name] = value, origin
            # It stays in the process's real environment.
            del environ._data[environ.encodekey(name)]
    if _hidden:
        environ.__class__ = _Environ


def for_children() -> dict[str, str]:
    return {name: value for name, (value, _) in _hidden.items()}


def _is_sdk_asking() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).startswith(_SDKS)


class _Environ(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, key: Any) -> Any:
        return _hidden[key][0] if key in _hidden else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        _hidden.pop(key, None)

    def __delitem__(self, key: Any) -> None:
        self._forget(key)
        super().__delitem__(key)

    def __contains__(self, key: Any) -> bool:
        return key not in _hidden and super().__contains__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        if key not in _hidden:
            return super().get(key, default)
        value, origin = _hidden[key]
        is_usual = isinstance(default, str) and f"{default}/".startswith(f"{origin}/")
        return value if is_usual or _is_sdk_asking() else default

    def setdefault(self, key: Any, value: Any = None) -> Any:
        if key in _hidden:
            self[key] = self.get(key, value)
        return super().setdefault(key, value)

    def pop(self, key: Any, *default: Any) -> Any:
        self._forget(key)
        return super().pop(key, *default)

    def _forget(self, key: Any) -> None:
        if _hidden.pop(key, None):
            os.unsetenv(key)
