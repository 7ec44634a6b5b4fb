"""Errors that a program or a library logs, though nothing was wrong with any stream."""

import re
from collections.abc import Iterator

from streamdoctor.model.blocked import is_about_sandbox
from streamdoctor.model.excerpt import shorten
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.facts import Uncaught
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.showing import OutputText, strings_in
from streamdoctor.rules.probed.origins import origin_of_printed
from streamdoctor.rules.probed.timeline import evidence, location
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

# In each, the group `said` is the line that says what went wrong.
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):\n(?P<frames>(?: .*\n)+)(?P<said>\S.*)"
)
_NODE_STACK = re.compile(r"(?m)^(?P<said>.{0,200}Error\b.*)\n(?P<frames>(?: +at .*\n?)+)")
_LOG_LINE = re.compile(r"(?m)^(?P<said>.{0,60}?\b(?:ERROR|CRITICAL|FATAL)\b[\]:| -].*)(?P<frames>)")
_LIBRARY = re.compile(r"(?:-packages|node_modules)[\\/](@[\w.-]+[\\/][\w.-]+|[\w-]+)")
_LONGEST = 1 << 16


@rule(
    "warning",
    "mend what raised it, since it buries the errors that matter",
    gives_way_to=("program-failed",),
)
def error_logged(run: Run) -> Iterator[Hit]:
    """A traceback or an error was logged, though every stream was sound and the program exited 0.

    Something failed and was caught. A span, a callback or a cleanup is often lost with it. An error
    about an address that the sandbox kept from the program, or about a tool's made-up arguments,
    is left out.
    """
    if not run.ran.is_whole or run.ran.has_failed or run.facts.all(Uncaught):
        return
    on_output = OutputText((run.ran.output or "")[-_LONGEST:]).text
    errors = OutputText(run.ran.errors).text
    logged = [*_TRACEBACK.finditer(f"{errors}\n{on_output}"), *_NODE_STACK.finditer(errors)]
    found = [each for each in logged or _LOG_LINE.finditer(errors) if not _is_excused(each[0], run)]
    if not found:
        return
    said, frames = shorten(found[-1]["said"].strip(), 200), found[-1]["frames"]
    origin = origin_of_printed(run.facts, found[-1][0])
    stack = (origin.place,) if origin else ()
    libraries = _LIBRARY.findall(frames)
    innermost = libraries[:1] if frames.lstrip().startswith("at ") else libraries[-1:]
    yield Hit(
        f"{'a traceback' if frames else 'an error'} was logged on a sound stream",
        evidence=(*evidence(stack), said),
        location=location(stack),
        blame=origin.out_of if origin else next(iter(innermost), None),
    )


def _is_excused(logged: str, run: Run) -> bool:
    answers = [each.answer for each in run.facts.all(Exchange) if each.answer]
    calls = [call for answer in answers for call in answer.calls]
    is_of_tool = any(re.search(rf"\b(in|at) {re.escape(call.name)}\b", logged) for call in calls)
    values = (value for call in calls for value in strings_in(parsed(call.value)))
    is_of_answer = any(logged.strip() in answer.joined("text") for answer in answers)
    return (
        is_about_sandbox(logged)
        or is_of_tool
        or is_of_answer
        or any(each in logged for each in values)
    )
