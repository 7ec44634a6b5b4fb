"""What the user can tune, with the defaults."""

from dataclasses import dataclass
from typing import Literal

from streamdoctor.model.records import Severity

# Under `strict`, a request that differs from its recording is refused.
Match = Literal["loose", "strict"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is also a key of `[tool.streamdoctor]`, with hyphens."""

    ignore: frozenset[str] = frozenset()
    fail_on: Severity = "error"
    stall_seconds: float = 10.0
    runaway_characters: int = 512
    oversized_event_bytes: int = 64 * 1024


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Where the server ends a `stall` and a `runaway`, and the runner a program."""

    stall_seconds: float = 10.0
    runaway_bytes: int = 2_000_000
    program_seconds: float = 60.0

    @property
    def runaway_seconds(self) -> float:
        """A program that redraws the whole answer for each delta would never read all the bytes."""
        return max(self.stall_seconds, Bounds.stall_seconds)
