"""What `failure-ignored` and `program-failed` mean for a service, which has no exit to judge."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.blocked import help_with_failure
from streamdoctor.model.excerpt import quote, shorten
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.services import PAGE_CUT, Died, PageSeen
from streamdoctor.rules.made_up_words import help_with_words
from streamdoctor.rules.rule import Hit
from streamdoctor.rules.run import Run
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.scenarios.faults import fault_of
from streamdoctor.scenarios.shapes.interruptions import runaway

_LAST_LINES = 6
# They claim no success, but a client that does not look at them sees one.
_VAGUE_FINISHES = ("other", "unknown")
_TELL_THE_CLIENT = "send the client an error unless the provider's terminal event says it finished"
_TELL_IN_THE_PAGE = (
    "show an error in the page unless the provider's terminal event says it finished"
)
_TELL_OF_A_CUT = "show an error when a read fails, or the response ends without its closing event"


def passed_on_as_success(run: Run, downstream: Downstream) -> Iterator[Hit]:
    if not downstream.passes_for_whole:
        return
    ended = (f"ended  {downstream.last_words or '(with nothing)'}",)
    finished = downstream.reading.expected.finished if downstream.reading else None
    if finished:
        ended = (f"ended  with the finish reason {quote(finished.reason)}",)
    broken = _unmended(downstream.exchanges, run.facts.first(Profile))
    # A service may cut a runaway short, and call that the answer.
    if broken and downstream.is_aside(broken):
        yield from _half_shown(run, downstream, broken)
    elif broken and downstream.is_page:
        yield from _untold_in_page(run, downstream, broken)
    elif broken and fault_of(run.ran.fault) is not runaway:
        message = "the provider's stream broke, and the service ended its own as a success"
        hit = replace(run.hit_at_call(broken.call, message, ended), severity="error")
        if downstream.unusual_in_text and not downstream.reading:
            message = "the provider's stream broke, and the service said so only in the text"
            hit = replace(hit, message=message, severity="warning")
        elif finished and finished.reason.lower() in _VAGUE_FINISHES:
            message = "the provider's stream broke, and only the service's finish reason shows it"
            hit = replace(hit, message=message, severity="warning")
        yield replace(hit, help=_TELL_THE_CLIENT)
    elif downstream.reading and downstream.relayed.ask and downstream.exchanges:
        last = downstream.exchanges[-1]
        if last.is_stream and last.answer and last.answer.outcome == "incomplete":
            message = "the answer was cut short, and the service gave it a normal finish"
            hit = run.hit_at_call(last.call, message, (f"sent   {last.finish_reason}", *ended))
            yield replace(hit, help="pass on the provider's finish reason")


def _untold_in_page(run: Run, downstream: Downstream, broken: Exchange) -> Iterator[Hit]:
    """A page that reconnected, or lost only the stream's last event, has the whole text."""
    whole = broken.intended or (broken.answer if broken.answer and broken.answer.finish else None)
    text = whole.joined("text") if whole else ""
    if fault_of(run.ran.fault) is runaway or (text.strip() and downstream.written.has(text)):
        return
    shown = (f"ended  {downstream.last_words.strip() or '(with nothing)'}",)
    if any(page.was_cut for page in run.facts.all(PageSeen)):
        if downstream.written.has_opening(text):
            message = "the page lost its connection to the service, and showed no sign of it"
            yield Hit(message, evidence=shown, help=_TELL_OF_A_CUT)
    elif run.ran.fault != PAGE_CUT:
        message = "the provider's stream broke, and the page showed no sign of it"
        yield replace(run.hit_at_call(broken.call, message, shown), help=_TELL_IN_THE_PAGE)


def _half_shown(run: Run, downstream: Downstream, broken: Exchange) -> Iterator[Hit]:
    """A service may do without a title, say, but should not pass on half of one as the whole."""
    text = broken.answer.joined("text") if broken.answer else ""
    if text.strip() and downstream.written.has_opening(text):
        message = "a stream beside the answer broke, and the service passed on what came of it"
        yield run.hit_at_call(broken.call, message)


def failed(run: Run, downstream: Downstream) -> Iterator[Hit]:
    if deaths := run.facts.all(Died):
        yield from map(_death, deaths)
    elif run.ran.is_whole and downstream.failure and downstream.relayed.ending != "client-left":
        said = tuple(filter(None, [downstream.last_words, shorten(run.ran.last_error, 200)]))
        message = f"{downstream.sender} {downstream.failure} on a sound stream"
        yield Hit(
            message, evidence=said, help=help_with_failure(run.facts) or help_with_words(run.facts)
        )


def _death(died: Died) -> Hit:
    how = "stopped listening" if died.code is None else f"died with exit code {died.code}"
    when = f" after `{died.after}`" if died.after else ""
    lines = [shorten(line, 200) for line in died.last_output.splitlines() if line.strip(" ^~")]
    help = "catch the failure in the request that it belongs to"
    return Hit(f"the service {how}{when}", evidence=tuple(lines[-_LAST_LINES:]), help=help)


def _unmended(exchanges: list[Exchange], profile: Profile | None) -> Exchange | None:
    """The last broken call, unless a retry or another model then answered the same turn."""
    broken = next((each for each in reversed(exchanges) if each.is_broken), None)
    if broken is None:
        return None
    results = len(broken.ask.results) if broken.ask else 0
    later = [each for each in exchanges if each.call > broken.call and each.answer]
    # Another question that it always asks, as for a title, answers nothing in its place.
    usual = range(len(profile.questions)) if profile else ()
    later = [e for e in later if not e.key or e.key == broken.key or e.key.question not in usual]
    if any(each.ask and len(each.ask.results) == results and each.is_stream for each in later):
        return None
    return broken
