"""Record, replay and diff LLM streams.

The names in `__all__` and the pytest plugin are the whole public surface; docs/testing.md describes
them. They load on first use, since pytest imports this package in every suite.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from streamdoctor.version import __version__

if TYPE_CHECKING:
    from streamdoctor.api import CheckReport, Report, check, replay
    from streamdoctor.model.errors import StreamdoctorError
    from streamdoctor.model.records import (
        Finding,
        Lifecycle,
        ProgramResult,
        Result,
        Span,
        Timing,
        ToolCall,
        Usage,
    )
    from streamdoctor.watching.wrappers import watch

__all__ = [
    "CheckReport",
    "Finding",
    "Lifecycle",
    "ProgramResult",
    "Report",
    "Result",
    "Span",
    "StreamdoctorError",
    "Timing",
    "ToolCall",
    "Usage",
    "__version__",
    "check",
    "replay",
    "watch",
]
_MODULES = {
    "check": "api",
    "CheckReport": "api",
    "replay": "api",
    "Report": "api",
    "StreamdoctorError": "model.errors",
    "watch": "watching.wrappers",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'streamdoctor' has no attribute {name!r}")
        module = _MODULES.get(name, "model.records")
        return getattr(import_module(f"streamdoctor.{module}"), name)
