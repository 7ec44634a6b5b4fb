"""Work that a library puts off until first use, done once before the fork and not in every run.

SDKs defer the building of their pydantic models, and tiktoken the loading of a vocabulary. Either
can be a third of a short run.
"""

import contextlib
import sys
from collections.abc import Collection, Iterator
from typing import Any

from .places import PROGRAM, owner


def done_so_far() -> dict[str, list[str]]:
    encodings = getattr(sys.modules.get("tiktoken.registry"), "ENCODINGS", ())
    return {"models": built_models(), "encodings": list(encodings)}


def repeat(done: dict[str, list[str]]) -> None:
    build_models(set(done["models"]))
    for name in done["encodings"]:
        with contextlib.suppress(Exception):
            sys.modules["tiktoken"].get_encoding(name)


def built_models() -> list[str]:
    """The libraries' deferred models that have been built by now."""
    return [name for name, model in _deferred_models() if model.__pydantic_complete__]


def build_models(names: Collection[str]) -> None:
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
