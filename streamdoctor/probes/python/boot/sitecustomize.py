"""Starts the probe in any interpreter that has this folder on PYTHONPATH."""

import importlib
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
# A name of its own, so that it cannot clash with a streamdoctor that the program has installed.
_NAME = "_streamdoctor_probe"
_OLDEST_PYTHON = (3, 10)


def _start_probe() -> None:
    path = os.path.join(os.path.dirname(_HERE), "__init__.py")
    spec = importlib.util.spec_from_file_location(_NAME, path)
    if spec and spec.loader:
        sys.modules[_NAME] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_NAME])
        if "STREAMDOCTOR_HANDOVER" in os.environ:
            importlib.import_module(_NAME + ".handover").hand_over_if_asked()
        importlib.import_module(_NAME + ".bytecode").share_between_runs()
        importlib.import_module(_NAME + ".session").begin_from_environment()


def _run_shadowed_sitecustomize() -> None:
    this = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", this)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
try:
    if sys.version_info >= _OLDEST_PYTHON and _NAME not in sys.modules:
        _start_probe()
finally:
    _run_shadowed_sitecustomize()
