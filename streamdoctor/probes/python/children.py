"""Keeping the probe in a child process to which the program gives a PYTHONPATH of its own."""

import functools
import os
from collections.abc import Mapping
from typing import Any

from . import FACTS_VARIABLE

_BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")
# Of `env`, among the arguments of `Popen._execute_child`.
_POSITION = 7


def patch_subprocess(subprocess: Any) -> None:
    execute = subprocess.Popen._execute_child

    @functools.wraps(execute)
    def execute_with_probe(*args: Any, **kwargs: Any) -> Any:
        if len(args) > _POSITION:
            args = (*args[:_POSITION], _with_probe(args[_POSITION]), *args[_POSITION + 1 :])
        return execute(*args, **kwargs)

    subprocess.Popen._execute_child = execute_with_probe


def _with_probe(given: Mapping[str, str] | None) -> Mapping[str, str] | None:
    environ = os.environ if given is None else given
    if not isinstance(environ, dict | os._Environ) or FACTS_VARIABLE not in environ:
        return given
    path = os.fsdecode(environ.get("PYTHONPATH", ""))
    if path.split(os.pathsep)[0] == _BOOT:
        return given
    return {**environ, "PYTHONPATH": os.pathsep.join(filter(None, [_BOOT, path]))}
