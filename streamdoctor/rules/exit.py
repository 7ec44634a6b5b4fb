"""Runs that cannot count as a pass, whatever else was seen in them."""

import re
from collections.abc import Iterator

from streamdoctor.model.blocked import help_with_failure
from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.exchanges import Profile, is_made_up
from streamdoctor.model.facts import Hello, Missed, Opened, Typed, Uncaught
from streamdoctor.model.records import Severity
from streamdoctor.rules.made_up_words import failed_tool, help_with_words
from streamdoctor.rules.probed.origins import origin_of_printed
from streamdoctor.rules.probed.timeline import evidence, location
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import NOTHING_SHOWN, SPANS_UNRECORDED, Run

# The rules under which a crash on a sound stream is reported.
CRASH_RULES = (
    "program-failed",
    "consumer-framing",
    "consumer-read-boundary",
    "consumer-shape-assumed",
)
_ERROR_LINES = 6
_LONGEST_ERROR = 16_384
_HELP_FOR_GAP = {
    SPANS_UNRECORDED: "do nothing if you use no tracing; if you do, set it up for this run too",
    NOTHING_SHOWN: "check a command that prints the answer; if this one should, that is the bug",
}


@rule(
    "error",
    "run the command under `rerun`, and read the program's whole error",
    gives_way_to=(
        "call-unanswered",
        "consumer-framing",
        "consumer-read-boundary",
        "consumer-shape-assumed",
        "tool-call-corrupted",
    ),
)
def program_failed(run: Run) -> Iterator[Hit]:
    """The program crashed or exited with a failing code, though every stream was healthy.

    It does not matter where the exception was raised: in the program, in a library, or in a test. A
    program may fail on a stream that is broken, incomplete or refused. This rule is left out when
    another says more exactly what went wrong.

    A crash counts even if the program exits 0, as it does after one in a thread, a task, an exit
    handler or a child process. Two cases may be intended, and so are only warnings: the crash of a
    process that made no call, and a pool's future whose failure nobody asked for. A tool that fails
    on made-up arguments is only `not-checked`.

    A service fails if it dies on any stream, or answers a healthy one with an error.
    """
    if run.downstream:
        from streamdoctor.rules.service.failures import failed

        yield from failed(run, run.downstream)
        return
    if not run.ran.is_whole or failed_tool(run.facts):
        return
    if run.ran.has_failed:
        yield _failed_exit(run)
        return
    typed = run.facts.first(Typed)
    for crash in run.facts.all(Uncaught):
        is_of_leaving = typed and typed.was_left and (not crash.within or crash.error == "EOFError")
        if not is_of_leaving:
            yield _crash_behind_exit_0(run, crash)


def _crash_behind_exit_0(run: Run, crash: Uncaught) -> Hit:
    has_called = any(opened.pid == crash.pid for opened in run.facts.all(Opened))
    is_first_process = crash.pid == next(iter(run.facts.all(Hello)), crash).pid
    may_be_meant = crash.within == "future" or not (has_called or is_first_process)
    what = printable(crash.within or "process")
    return Hit(
        f"one {what} of the program died of {crash.error} on a sound stream",
        severity="warning" if may_be_meant else None,
        evidence=evidence(crash.stack),
        location=location(crash.stack),
        blame=crash.library,
    )


def _failed_exit(run: Run) -> Hit:
    ran = run.ran
    fatal = [crash for crash in run.facts.all(Uncaught) if crash.within is None]
    uncaught = fatal[-1] if fatal else None
    stack = uncaught.stack if uncaught else ()
    error = ran.error or (uncaught and uncaught.error)
    how = f"raised {error}" if error else f"exited {ran.exit_code}"
    # A test runner reports its failures on standard output.
    last_words = (ran.errors_to_message or ran.output or "").strip()
    # A message may quote a carriage return from the stream, which does not end its line.
    lines = re.split(r"\r?\n", last_words)
    said = [shorten(line, 200) for line in lines if line.strip(" ^~")][-_ERROR_LINES:]
    blame = uncaught.library if uncaught else None
    # What it printed, or the exception that ended it, may only wrap the one that matters.
    origin = origin_of_printed(run.facts, last_words[-_LONGEST_ERROR:])
    if (
        origin
        and origin.place not in stack[:1]
        and (not uncaught or origin.error != uncaught.error)
    ):
        stack, blame = (origin.place,), origin.out_of
    return Hit(
        f"the program {how} on a sound stream",
        help=help_with_failure(run.facts) or help_with_words(run.facts),
        evidence=(*evidence(stack), *(said[-1:] if stack else said)),
        location=location(stack),
        blame=blame,
    )


@rule("error", "record the program again, so that each of its calls has a recording")
def call_unanswered(run: Run) -> Iterator[Hit]:
    """The program made a call that no recording answers, and was sent an HTTP 404.

    What it does with a real answer to that call is unknown, even if it carried on. After a
    broken stream a program may rightly turn to another model, so there the call is `not-checked`.
    """
    if run.ran.is_whole and not is_made_up(run.facts):
        for missed in run.facts.all(Missed):
            call = f"{missed.method} {missed.path}"
            yield Hit(f"no recording answers {call}", evidence=(missed.why,), topic=call)


@rule("warning", "remove the cause, or leave this rule out if the rest is enough")
def not_checked(run: Run) -> Iterator[Hit]:
    """Something that was asked for could not be observed, so the run is not a full pass.

    The message names what is missing and why, such as a stream in an unknown dialect.
    `--fail-on warning` makes a gate fail on this. It is an error if the program shows nothing of
    any answer, since it then cannot pass. It is only a note for a language that has no probe, whose
    output and exit are checked, and whose leaks are not.
    """
    profile = run.facts.first(Profile)
    # A test may assert on the answer, which is not seen.
    shows_nothing = profile and profile.shows_nothing and run.ran.output is not None
    for reason in run.not_checked:
        severity: Severity | None = None
        if reason == NOTHING_SHOWN and shows_nothing:
            severity = "error"
        elif reason.startswith("leaks:") and run.has_no_probe:
            severity = "info"
        yield Hit(reason, topic=reason, help=_HELP_FOR_GAP.get(reason), severity=severity)
