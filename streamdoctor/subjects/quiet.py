"""How long a subject has done nothing, on a clock that a busy machine does not hurry."""

import time
from collections.abc import Callable

_SAMPLE_SECONDS = 0.025
# An animation keeps a program busy for ever, so such time has to count for something.
_SHARE_WHILE_BUSY = 0.15


class Quiet:
    """Call `tick` often while the subject shows nothing new, and `reset` when it does."""

    def __init__(self, is_busy: Callable[[], bool]) -> None:
        self._is_busy = is_busy
        # At the last sample, one of its threads was running or waiting for a core.
        self.is_busy = False
        self.reset()

    def reset(self) -> None:
        self.seconds = 0.0
        self._sampled_at = time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._sampled_at >= _SAMPLE_SECONDS:
            # Nothing is known of a long gap, in which this process may itself have lacked a core.
            passed = min(now - self._sampled_at, 4 * _SAMPLE_SECONDS)
            self._sampled_at, self.is_busy = now, self._is_busy()
            self.seconds += passed * (_SHARE_WHILE_BUSY if self.is_busy else 1)
