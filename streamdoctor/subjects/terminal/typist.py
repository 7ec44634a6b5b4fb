"""The user at a terminal, who types each line when the program waits for one."""

import time
from collections.abc import Callable, Sequence
from typing import ClassVar

from streamdoctor.model.facts import Typed
from streamdoctor.model.observation import Fact
from streamdoctor.net.standin import Call
from streamdoctor.subjects import process
from streamdoctor.subjects.follow_up import follow_up
from streamdoctor.subjects.pauses import PATIENCE_SECONDS, Pausing, left_open
from streamdoctor.subjects.quiet import Quiet
from streamdoctor.subjects.terminal.device import Terminal
from streamdoctor.subjects.terminal.screen import COLUMNS, ROWS

_ENTER, _CTRL_C, _CTRL_D = "\r", "\x03", "\x04"
_WAYS_TO_LEAVE = (_CTRL_D, _CTRL_D, _CTRL_C, _CTRL_C)
_POLL_SECONDS = 0.01
# How long the program must have been quiet: at a prompt that it has just put up, if it reads the
# terminal all the time, and if nothing shows that it reads at all.
_AT_PROMPT_SECONDS, _ALWAYS_READING_SECONDS, _UNSEEN_SECONDS = 0.03, 0.4, 1.0


class _Over(Exception):
    """The program has exited, or its time is up."""


class Typist:
    """It serves one run. Add `variables` to the program's environment."""

    variables: ClassVar = {"TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "LINES": str(ROWS)}

    def __init__(
        self,
        terminal: Terminal,
        lines: Sequence[str],
        pausing: Pausing,
        is_busy: Callable[[], bool],
    ) -> None:
        self._terminal, self._lines, self._pausing = terminal, lines, pausing
        self._quiet = Quiet(is_busy)
        self._rows: list[str] = []
        self._code: int | None = None
        self._was_reading_at_call = False
        self._may_read_unseen = True
        self._was_stopped = False
        # For each line that was typed, how many calls had come before it.
        self._calls_before: list[int] = []
        self._lines_read = 0
        self._left_open: list[Fact] = []
        # The screen as the user left a program that was waiting for more.
        self._screen_when_left: str | None = None

    def note_request(self) -> None:
        """Call it as each request comes, from any thread."""
        self._was_reading_at_call = self._terminal.is_being_read
        self._quiet.reset()

    def run(
        self, start: process.Start, calls: list[Call], seconds: float, *groups: process.Running
    ) -> process.Exit:
        """As `process.run`. `calls` is the stand-in's own list, which grows meanwhile."""
        self._calls, self._deadline = calls, time.monotonic() + seconds
        with process.started(start, (self._terminal.file,) * 2, groups) as self._child:
            return self._converse()

    def _converse(self) -> process.Exit:
        try:
            for line in self._lines:
                self._wait_for_turn()
                self._type(line)
            self._wait_for_turn()
            self._leave()
        except _Over:
            while self._code is not None and self._terminal.show_output(_POLL_SECONDS):
                pass
        self._lines_read = max(0, len(self._calls_before) - self._terminal.has_unread_input)
        screen = self._terminal.screen.text()
        if self._code != 0 and self._screen_when_left is not None:
            # Many a chat has no other way out than an EOFError, which is no fault of its streams.
            return process.Exit(0, self._screen_when_left, "")
        return process.Exit(self._code, screen, screen if self._code else "")

    def facts(self, screen: str) -> list[Fact]:
        typed = Typed(
            lines_read=self._lines_read,
            was_left=self._screen_when_left is not None,
            was_stopped=self._was_stopped,
        )
        return [typed, *self._left_open, *self._follow_up(screen)]

    def _follow_up(self, screen: str) -> list[Fact]:
        """State what came of the line after the first that led to a call."""
        starts = [*self._calls_before, len(self._calls)]
        for second in range(1, self._lines_read):
            earlier = self._calls[starts[second - 1] : starts[second]]
            later = self._calls[starts[second] : starts[second + 1]]
            if earlier:
                first_line, second_line = self._lines[second - 1 : second + 1]
                fact = follow_up(first_line, second_line, earlier, later, screen)
                return [fact.replace(follows_stop=self._was_stopped)]
        return []

    def _type(self, line: str) -> None:
        self._terminal.screen.remember()
        self._may_read_unseen = not self._terminal.is_being_read
        self._calls_before.append(len(self._calls))
        self._press(line)
        if self._terminal.takes_keys:
            # A line break that comes with the text is taken for part of a paste.
            self._wait_until(lambda: self._is_quiet_for(_AT_PROMPT_SECONDS))
        # Until a call shows otherwise, it may be one that reads all the time.
        self._was_reading_at_call = self._terminal.takes_keys
        self._press(_ENTER)

    def _leave(self) -> None:
        self._terminal.screen.remember()
        if self._calls:
            self._screen_when_left = self._terminal.screen.text()
        for key in _WAYS_TO_LEAVE:
            self._was_reading_at_call = True
            self._press(key)
            self._wait_until(self._is_waiting)
        if self._screen_when_left is None:
            self._screen_when_left = self._terminal.screen.text()

    def _wait_for_turn(self) -> None:
        self._wait_until(lambda: self._is_paused() or self._is_waiting())
        if self._is_paused():
            self._wait_until(lambda: self._is_quiet_for(_ALWAYS_READING_SECONDS))
            self._stop()
            self._wait_until(self._is_waiting)

    def _is_paused(self) -> bool:
        return self._pausing.is_paused and not self._was_stopped

    def _stop(self) -> None:
        """Press Ctrl-C while the provider has more to say, and see whether its call ends."""
        assert self._pausing.pause
        self._was_stopped = True
        open_calls = [call for call in self._calls if not call.has_ended]
        self._press(_CTRL_C)
        self._pausing.pause.drip()
        deadline = time.monotonic() + PATIENCE_SECONDS
        self._wait_until(
            lambda: all(call.has_ended for call in open_calls) or time.monotonic() > deadline
        )
        self._left_open += left_open(self._calls, open_calls)
        self._pausing.resume()

    def _is_waiting(self) -> bool:
        if not all(call.has_ended for call in self._calls):
            self._quiet.reset()
            return False
        is_being_read = self._terminal.is_being_read
        if is_being_read and not self._was_reading_at_call:
            return self._is_quiet_for(_AT_PROMPT_SECONDS)
        if not is_being_read and (not self._may_read_unseen or self._quiet.is_busy):
            return False
        script = self._calls[-1].script if self._calls else None
        if script and script.is_edited:
            return self._is_quiet_for(PATIENCE_SECONDS)  # It may be about to try again.
        return self._is_quiet_for(_ALWAYS_READING_SECONDS if is_being_read else _UNSEEN_SECONDS)

    def _is_quiet_for(self, seconds: float) -> bool:
        if self._quiet.seconds < seconds or self._terminal.has_unread_input:
            return False
        # More may have been written since the screen was last looked at.
        return not self._shows_more(0)

    def _press(self, keys: str) -> None:
        self._terminal.type(keys)
        self._quiet.reset()

    def _wait_until(self, is_met: Callable[[], bool]) -> None:
        """Raises _Over."""
        while not is_met():
            if not self._shows_more(_POLL_SECONDS):
                self._quiet.tick()
            self._code = self._child.wait(1e-4)
            if self._code is not None or time.monotonic() > self._deadline:
                raise _Over

    def _shows_more(self, seconds: float) -> bool:
        """Whether the screen changes. A program may write for ever only to blink its cursor."""
        if not self._terminal.show_output(seconds):
            return False
        before, self._rows = self._rows, self._terminal.screen.rows()
        if before != self._rows:
            self._quiet.reset()
        return before != self._rows
