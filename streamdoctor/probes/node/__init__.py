"""The observer that runs inside a Node program. It writes the facts that model/facts.py defines.

It is plain CommonJS with no dependency, and `preload.cjs` starts it. It lets no error of its own
out, and keeps no process alive.
"""

import os
from collections.abc import Mapping

from streamdoctor.probes.python.model_calls import MODEL_CALL

PRELOAD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "preload.cjs")
# The pattern of the paths whose calls are redirected to the stand-in.
MODEL_CALL_VARIABLE = "STREAMDOCTOR_MODEL_CALL"


def variables(environ: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environ` so that every Node process under it is probed."""
    return {
        "NODE_OPTIONS": options(environ.get("NODE_OPTIONS", "")),
        MODEL_CALL_VARIABLE: MODEL_CALL,
    }


def options(inherited: str) -> str:
    """NODE_OPTIONS with the probe in front."""
    quoted = PRELOAD.replace("\\", "\\\\").replace('"', '\\"')
    return f'--require "{quoted}" {inherited}'.rstrip()


def is_in(node_options: str) -> bool:
    return options("") in node_options
