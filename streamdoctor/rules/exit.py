"""Runs that cannot count as a pass, whatever else was seen in them."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import shorten
from streamdoctor.model.facts import Missed, Uncaught
from streamdoctor.rules.probed.timeline import evidence, location
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

_ERROR_LINES = 6

# Each of these says more exactly why a program failed.
EXPLAINS_A_FAILURE = frozenset(
    {"call-unanswered", "consumer-framing", "consumer-read-boundary", "consumer-shape-assumed"}
    | {"tool-call-corrupted"}
)


@rule("error", "run the command under `rerun`, and read the program's whole error")
def program_failed(run: Run) -> Iterator[Hit]:
    """The program crashed or exited with a failing code, though every stream was sound.

    It does not matter where the exception was raised: in the program, in a library, or in a test.
    A program may fail on a stream that is broken, incomplete or refused. This rule gives way to
    one that says more exactly what went wrong.
    """
    ran = run.ran
    if not ran.is_sound or not (ran.exit_code or ran.error):
        return
    uncaught = next(reversed(run.facts.all(Uncaught)), None)
    stack = uncaught.stack if uncaught else ()
    error = ran.error or (uncaught and uncaught.error)
    how = f"raised {error}" if error else f"exited {ran.exit_code}"
    # A test runner reports its failures on standard output.
    last_words = (ran.errors.strip() or ran.output or "").strip().splitlines()
    said = [shorten(line, 200) for line in last_words if line.strip(" ^~")][-_ERROR_LINES:]
    yield Hit(
        f"the program {how} on a sound stream",
        evidence=(*evidence(stack), *(said[-1:] if stack else said)),
        location=location(stack),
        blame=uncaught.library if uncaught else None,
    )


@rule("error", "record the program again, so that each of its calls has a recording")
def call_unanswered(run: Run) -> Iterator[Hit]:
    """The program made a call that no recording answers, and was sent an HTTP 404.

    What it does with a real answer to that call is unknown, even if it carried on. After a
    broken stream a program may rightly turn to another model, so there the call is `not-checked`.
    """
    if run.ran.is_sound:
        for missed in run.facts.all(Missed):
            call = f"{missed.method} {missed.path}"
            yield Hit(f"no recording answers {call}", evidence=(missed.why,), topic=call)


@rule("warning", "remove the cause, or leave this rule out if the rest is enough")
def not_checked(run: Run) -> Iterator[Hit]:
    """Something that was asked for could not be observed, so the run is not a full pass.

    The message names what is missing and why. The usual cause is a program that no probe can
    watch: its output and its exit are checked, and its leaks are not. `--fail-on warning` makes
    a gate fail on this.
    """
    return (Hit(reason, topic=reason) for reason in run.not_checked())
