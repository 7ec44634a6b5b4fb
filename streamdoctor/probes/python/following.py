"""Following the answer's values from line to line, in a run that is made again to find suspects.

Only such a run is slowed by this. What it writes holds places, and pieces of the answer.
"""

import dis
import gc
import json
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import exceptions, log, places
from .patching import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from .statements import Path, Statement, statements_in
from .values import Change, Sent, value_at

# A few seconds' worth. A run that takes more is not followed to its end, and nothing is stated.
_MOST_STEPS = 300_000
# How deep a piece may lie in what a skipped line reads. Libraries pass whole events around.
_DEEPEST_IN_PROGRAM, _DEEPEST_IN_LIBRARY = 6, 1
_MOST_GIVEN = 3
_CO_OPTIMIZED = 0x1
_CAN_PAUSE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_EXPRESSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>", "<lambda>")
# Such an object holds whatever has come so far, and not one event.
_OWN_OBJECTS = ("self", "cls")

_Line = tuple[CodeType, int]


class Follower:
    """It begins to follow at the first response."""

    def __init__(self, path: str, has_response: Callable[[], object]) -> None:
        with open(path, "rb") as file:
            followed = json.load(file)
        self.sent = Sent(followed["values"])
        self._owners = {places.PROGRAM, *followed["libraries"]}
        self._has_response = has_response
        self._other_files: set[object] = set()
        self.steps = 0
        # Each line that ran, the one before it the first time, and the pieces that it read.
        self.ran: dict[_Line, tuple[int | None, set[str]]] = {}
        # A condition and a line that it skipped, with the depth of each piece that this would read.
        self.skipped: dict[tuple[_Line, int], dict[str, int]] = defaultdict(dict)
        # For each piece, the functions that were given it, with the latest last. Each has the
        # line, and whether the piece had been parsed.
        self.given: dict[str, dict[CodeType, tuple[int, bool]]] = defaultdict(dict)
        # Each change, with its line's caller.
        self.changed: dict[tuple[_Line, Change], _Line | None] = {}
        # For each type of exception, the other fields of `FirstRaised`.
        self.raised: dict[str, dict[str, object]] = {}

    def begin(self) -> None:
        # It would spend a fifth of the run on the syntax trees. No leak is judged in this run.
        gc.disable()
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def give_up(self) -> None:
        self.steps = _MOST_STEPS

    @property
    def is_on(self) -> bool:
        return self.steps < _MOST_STEPS and bool(self.steps or self._has_response())

    def follows(self, frame: FrameType) -> bool:
        """The top level of a module or a class is left out, unless it is a script's."""
        code = frame.f_code
        is_function = code.co_flags & _CO_OPTIMIZED and code.co_name not in _EXPRESSIONS
        is_script = code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"
        return bool(is_function or is_script) and places.frame_owner(frame) in self._owners

    def _on_call(self, frame: FrameType, event: str, _: object) -> Any:
        # This runs for every call, and to read `f_code` would run each audit hook.
        file = frame.f_globals.get("__file__")
        if file in self._other_files:
            return None
        if self.follows(frame):
            # A generator that goes on has one already.
            return frame.f_trace or _FrameTracer(self, places.frame_owner(frame) == places.PROGRAM)
        if isinstance(file, str) and places.owner(file) not in self._owners:
            self._other_files.add(file)
        return None

    def end(self) -> None:
        is_whole = self.is_on
        self.give_up()
        sys.settrace(None)
        if not is_whole:
            return
        for line, (after, pieces) in list(self.ran.items()):
            log.write("line-ran", place=_place(line), after=after, reads=sorted(pieces))
        for (condition, skipped), depths in list(self.skipped.items()):
            log.write("line-skipped", place=_place(condition), line=skipped, depths=depths)
        for piece, functions in list(self.given.items()):
            latest = [_place((code, line)) for code, (line, _) in reversed(functions.items())]
            is_parsed = any(is_parsed for _, is_parsed in functions.values())
            log.write("last-given", piece=piece, places=latest[:_MOST_GIVEN], is_parsed=is_parsed)
        for (line, change), caller in list(self.changed.items()):
            log.write(
                "value-changed", place=_place(line), caller=_place(caller), **change._asdict()
            )
        for error, fields in list(self.raised.items()):
            log.write("first-raised", error=error, **fields)


class _FrameTracer:
    """The trace function of one frame."""

    def __init__(self, follower: Follower, is_own: bool) -> None:
        self._follower = follower
        self._deepest = _DEEPEST_IN_PROGRAM if is_own else _DEEPEST_IN_LIBRARY
        self._has_begun = False
        self._statement: Statement | None = None
        # What the targets of that statement held before it ran.
        self._before: list[object] = []
        # Those whose value has been read since it was assigned, so that nothing is lost with it.
        self._used: set[Path] = set()

    def __call__(self, frame: FrameType, event: str, details: Any) -> Any:
        if not self._follower.is_on:
            return self
        try:
            if event == "line":
                self._on_line(frame)
            elif event == "return":
                self._on_return(frame, details)
            elif event == "exception" and exceptions.is_failure(details[1]):
                self._on_exception(frame, details[1], details[2])
        except Exception:
            self._follower.give_up()
        return self

    def _on_line(self, frame: FrameType) -> None:
        follower, last, code = self._follower, self._statement, frame.f_code
        statement = statements_in(code.co_filename).get(frame.f_lineno)
        if statement is None or statement is last:
            return
        follower.steps += 1
        variables = frame.f_locals
        self._leave(frame, statement)
        if not self._has_begun:
            self._has_begun = True
            for name in _arguments_of(code):
                self._note_given(code, statement, variables.get(name))
        self._statement = statement
        self._before = [value_at(path, variables) for path in statement.assigns]
        after = last.line if last else None
        _, read = follower.ran.setdefault((code, statement.line), (after, set()))
        if not statement.is_condition:
            self._used.update(statement.reads)
        if not (statement.is_condition or statement.is_copy):
            pieces = (follower.sent.piece(value_at(path, variables)) for path in statement.reads)
            read.update(filter(None, pieces))

    def _on_return(self, frame: FrameType, value: object) -> None:
        """A frame that yields or awaits has this event too."""
        if not (statement := self._statement):
            return
        if statement.is_return or not frame.f_code.co_flags & _CAN_PAUSE:
            self._leave(frame, None)
        if change := self._follower.sent.change(None, value):
            self._follower.changed.setdefault(((frame.f_code, statement.line), change))

    def _on_exception(self, frame: FrameType, error: BaseException, traceback: Any) -> None:
        callees = exceptions.frames_of(traceback)[1:]
        if self._statement and not any(map(self._follower.follows, callees)):
            is_secondary = any(each.f_code.co_name != "__getattr__" for each in callees)
            is_secondary |= _lacks_own_attribute(frame, error)
            is_secondary |= self._statement.is_refusal and not self._has_event(frame)
            self._follower.raised[type(error).__name__] = {
                "place": _place((frame.f_code, self._statement.line)),
                "is_secondary": is_secondary,
                "made_in": _place(_incomplete_init(frame, error)),
            }
        self._statement = None

    def _has_event(self, frame: FrameType) -> bool:
        values = [value for name, value in frame.f_locals.items() if name not in _OWN_OBJECTS]
        return any(any(self._follower.sent.pieces_in(each, _DEEPEST_IN_PROGRAM)) for each in values)

    def _note_given(self, code: CodeType, statement: Statement, value: object) -> None:
        if statement.is_near_condition:
            for piece, is_parsed in self._follower.sent.pieces_with(value):
                functions = self._follower.given[piece]
                _, was_parsed = functions.pop(code, (0, False))
                functions[code] = statement.line, is_parsed or was_parsed

    def _leave(self, frame: FrameType, to: Statement | None) -> None:
        """Note what the last statement assigned, and what it jumped over."""
        if not (statement := self._statement):
            return
        follower, code, variables = self._follower, frame.f_code, frame.f_locals
        for path, old in zip(statement.assigns, self._before, strict=True):
            new = value_at(path, variables)
            if new is not old:
                self._note_given(code, statement, new)
            change = follower.sent.change(old, new)
            if change and not (change.how == "replaces" and path in self._used):
                caller = self._caller_of(frame) if path[1:] else None
                follower.changed.setdefault(((code, statement.line), change), caller)
        self._used.difference_update(statement.assigns)
        for line, path in statement.jumps_over(to):
            value = None if path[0] in _OWN_OBJECTS and not path[1:] else value_at(path, variables)
            for piece, depth in follower.sent.pieces_in(value, self._deepest):
                depths = follower.skipped[(code, statement.condition), line]
                depths[piece] = min(depth, depths.get(piece, depth))

    def _caller_of(self, frame: FrameType) -> _Line | None:
        """Return it only for a helper: a plain function in the same file that takes arguments."""
        caller, code = frame.f_back, frame.f_code
        is_helper = code.co_argcount > 1 and not code.co_flags & _CAN_PAUSE
        if caller and is_helper and caller.f_code.co_filename == code.co_filename:
            return caller.f_code, caller.f_lineno
        return None


def _arguments_of(code: CodeType) -> list[str]:
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [name for name in names if name not in _OWN_OBJECTS]


def _lacks_own_attribute(frame: FrameType, error: BaseException) -> bool:
    own = frame.f_locals.get("self")
    return type(error) is AttributeError and own is not None and error.obj is own


def _incomplete_init(frame: FrameType, error: BaseException) -> _Line | None:
    """Return `__init__`, if a method finds that its own object lacks an attribute."""
    if not _lacks_own_attribute(frame, error):
        return None
    code = getattr(type(frame.f_locals["self"]).__init__, "__code__", None)
    if not (code and places.owner(code.co_filename)):
        return None
    sets_others = any(each.opname == "STORE_ATTR" for each in dis.get_instructions(code))
    return (code, code.co_firstlineno) if sets_others else None


def _place(line: _Line | None) -> places.Place | None:
    """Its source is the whole of the statement."""
    if not line:
        return None
    code, first = line
    statement = statements_in(code.co_filename).get(first)
    return places.place(code, first, statement.last_line if statement else None)
