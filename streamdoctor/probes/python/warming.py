"""Work that a library puts off until first use, done once before the fork and not in every run.

SDKs defer the building of their pydantic models, which is then a third of a short run.
"""

import contextlib
import importlib
import sys
from collections.abc import Collection, Iterator
from typing import Any

from .places import PROGRAM, owner


def built_models() -> list[str]:
    """The libraries' deferred models that have been built by now."""
    return [name for name, model in _deferred_models() if model.__pydantic_complete__]


def build_models(names: Collection[str]) -> None:
    """A library may import a model's module late too, so that is done here."""
    for module in sorted({name.partition(":")[0] for name in names}):
        if module.partition(".")[0] in sys.modules:
            with contextlib.suppress(Exception):
                importlib.import_module(module)
    for name, model in list(_deferred_models()):
        if name in names:
            # If it cannot be built yet, the run builds it or fails, as it would have.
            with contextlib.suppress(Exception):
                model.model_rebuild(raise_errors=False, _parent_namespace_depth=0)


def _deferred_models() -> Iterator[tuple[str, Any]]:
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    waiting: list[Any] = [base] if hasattr(base, "model_rebuild") else []
    seen: set[Any] = set()
    while waiting:
        for model in set(type.__subclasses__(waiting.pop())) - seen:
            seen.add(model)
            waiting.append(model)
            filename = getattr(sys.modules.get(model.__module__), "__file__", None)
            if filename and owner(filename) != PROGRAM and model.model_config.get("defer_build"):
                yield f"{model.__module__}:{model.__name__}", model
