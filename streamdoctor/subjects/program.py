"""The user's program, and how it is to be run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from streamdoctor.model.settings import Bounds


@dataclass(frozen=True, kw_only=True)
class Program:
    """Either a `command`, or a `target` (MODULE:FUNCTION) that streamdoctor consumes."""

    command: tuple[str, ...] = ()
    target: str | None = None
    # The target's interpreter. None: that of the active virtual environment, or else this one.
    python: str | None = None
    expect: Literal["code", "text"] | None = None
    # Where each run is saved as a trace.
    save_to: Path | None = None
    bounds: Bounds = field(default_factory=Bounds)
    # None sends each body at once; 1.0 is the recorded pace.
    speed: float | None = None
    allow_network: bool = False
    # The PATH arguments as given, for the command that reruns a finding.
    paths: tuple[str, ...] = ()
