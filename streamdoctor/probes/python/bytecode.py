"""Keeping the libraries' compiled modules from run to run, when no write may reach the real files.

Without this, each run would compile every library that its installer had not compiled.
"""

import os
from importlib.machinery import SourceFileLoader
from typing import Any

from . import BYTECODE_VARIABLE

_PROBE = os.path.dirname(os.path.abspath(__file__))


def share_between_runs() -> None:
    folder = os.environ.get(BYTECODE_VARIABLE)
    if not folder:
        return
    get_data, set_data = SourceFileLoader.get_data, SourceFileLoader.set_data

    def shared_path(path: str) -> str | None:
        """Other modules may be ones that a run wrote, which no other run must see."""
        is_installed = "-packages" in path or path.startswith(_PROBE)
        return f"{folder}/{path}" if is_installed and path.endswith(".pyc") else None

    def read(loader: Any, path: Any) -> bytes:
        try:
            return get_data(loader, path)
        except OSError:
            if shared := shared_path(str(path)):
                return get_data(loader, shared)
            raise

    def write(loader: Any, path: Any, data: Any, **options: Any) -> None:
        if shared := shared_path(str(path)):
            set_data(loader, shared, data, **options)

    for name, method in (("get_data", read), ("set_data", write)):
        setattr(SourceFileLoader, name, method)
