"""Observing other people's functions and imports, without changing what they do."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import log

Callback = Callable[..., object]
Patch = Callable[[Any], None]

CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR = 0x20, 0x80, 0x200

_audit_callbacks: dict[str, list[Callable[[str, tuple[Any, ...]], None]]] = {}


def quietly(callback: Callback | None, *args: Any) -> None:
    """Run some of the probe's code. Its failure becomes a fact, and never the program's."""
    if callback and log.options:
        try:
            callback(*args)
        except Exception as error:
            name = getattr(callback, "__qualname__", "a callback")
            log.write("unwatched", why=f"the probe failed with {type(error).__name__} in {name}")


def observe(
    owner: Any,
    name: str,
    *,
    before: Callback | None = None,
    after: Callback | None = None,
    failed: Callback | None = None,
) -> None:
    """Call back around a method. `after` gets the result first, and `failed` the exception.

    Each callback then gets the method's positional arguments.
    """
    original = getattr(owner, name)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if before:
            quietly(before, *args)
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            quietly(failed, error, *args)
            raise
        if after:
            quietly(after, result, *args)
        return result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        quietly(before, *args)
        try:
            result = await original(*args, **kwargs)
        except BaseException as error:
            quietly(failed, error, *args)
            raise
        quietly(after, result, *args)
        return result

    replace_method(owner, name, plain, awaited)


def replace_method(owner: Any, name: str, plain: Callback, awaited: Callback) -> None:
    """With whichever of the two is of its own kind."""
    original = getattr(owner, name)
    is_async = hasattr(original, "__code__") and original.__code__.co_flags & CO_COROUTINE
    setattr(owner, name, functools.wraps(original)(awaited if is_async else plain))


def set_variables(variables: Mapping[str, str | None]) -> None:
    """None stands for a variable that is not set."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def on_audit(events: Iterable[str], callback: Callable[[str, tuple[Any, ...]], None]) -> None:
    """Call back at these audit events. One hook serves all, since each runs for every event."""
    if not _audit_callbacks:
        sys.addaudithook(_on_audit)
    for event in events:
        _audit_callbacks.setdefault(event, []).append(callback)


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _audit_callbacks:
        for callback in _audit_callbacks[event]:
            callback(event, args)


def when_imported(patches: dict[str, Patch]) -> None:
    """Apply each patch to its module, now or as soon as the program has imported it."""
    sys.meta_path.insert(0, _Finder(patches))
    for name, patch in patches.items():
        if module := sys.modules.get(name):
            _apply(patch, module)


def _apply(patch: Patch, module: ModuleType) -> None:
    try:
        patch(module)
    except Exception:
        log.write("unwatched", why=f"this version of {module.__name__} is not one the probe knows")


class _Finder:
    def __init__(self, patches: dict[str, Patch]) -> None:
        self._patches = patches
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Other instrumentation has finders like this one, which ask every finder in turn.
        if name not in self._patches or name in self._searching:
            return None
        self._searching.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._searching.discard(name)
        if spec and spec.loader:
            loader: Any = _Loader(spec.loader, self._patches[name])
            spec.loader = loader
        return spec


class _Loader:
    def __init__(self, loader: Any, patch: Patch) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _apply(self._patch, module)
