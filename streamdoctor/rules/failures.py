"""A stream that broke, and a program that did not tell its user."""

from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Missed, Raised, Served
from streamdoctor.model.showing import OutputText
from streamdoctor.rules.probed.timeline import WatchedResponse
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

_FOR_AN_ERROR = "show the error to the user, or exit with a code that is not 0"
_FOR_DAMAGE = "treat an event that cannot be read as a failure, since a delta may be lost"


@rule("error", "treat a stream as failed unless its terminal event says that it finished")
def failure_ignored(run: Run) -> Iterator[Hit]:
    """The stream failed or was truncated, and the program's user could not tell.

    The program exited 0, did not get the answer from a retry or another model, and printed nothing
    that it does not print when the same half comes as a whole answer. That an exception was raised
    and caught does not count. Most SDKs raise nothing when a body ends early, or on
    `response.failed`. A service fails this if its response ends just as after a whole answer.

    It is a warning for a call whose text the program never shows, such as one for a title. So it
    is in a test, and on a recording that is itself broken, which have no output to compare with.
    In those two, an exception that reached the program counts as telling.

    Bad:

        text = "".join(chunk.choices[0].delta.content or "" for chunk in stream)

    Good:

        for chunk in stream:
            for choice in chunk.choices:
                text += choice.delta.content or ""
                finish = choice.finish_reason or finish
        if finish in (None, "error"):
            raise RuntimeError("the answer is not whole")
    """
    if run.ran.hung or run.ran.was_stopped:
        return
    if run.downstream:
        from streamdoctor.rules.service.failures import passed_on_as_success

        yield from passed_on_as_success(run, run.downstream)
        return
    profile = next((each for each in run.facts.all(Profile) if each.knows_usual_words), None)
    if not run.ran.has_succeeded or (profile and _was_told(run, profile)):
        return
    watched = {response.opened.call: response for response in run.timeline.responses}
    exchanges = {each.call: each for each in run.facts.all(Exchange)}
    for call in dict.fromkeys([*watched, *run.timeline.calls]):
        response, exchange = watched.get(call), exchanges.get(call)
        served = run.timeline.calls.get(call)
        if (not served and run.facts.all(Missed)) or _was_mended(run, call):
            continue
        failure = _failure_read(response) if response else _failure_sent(served)
        if not failure and profile and exchange and _was_harmed(run, exchange):
            failure = "had an event that was damaged", _FOR_DAMAGE
        if not failure or (not profile and _may_have_been_noticed(run, response)):
            continue
        how, help = failure
        hit = run.hit_at_call(call, f"the stream {how}, and the program showed no sign of it")
        is_sure = profile and not _is_aside(exchange, profile)
        yield replace(hit, event=run.ran.event, help=help, severity=None if is_sure else "warning")


def _was_told(run: Run, profile: Profile) -> bool:
    from streamdoctor.rules.witness.signs import new_words

    return not run.ran.is_whole and bool(new_words(run.facts, profile))


def _failure_read(response: WatchedResponse) -> tuple[str, str | None] | None:
    """Return how it failed and what to do, if the program read as far as that."""
    if response.opened.status >= 400:
        return f"was refused with HTTP {response.opened.status}", _FOR_AN_ERROR
    if response.read_an_error:
        return "reported an error", None
    if response.broke:
        return "broke off", None
    return ("ended with no terminal event", None) if response.ended_short else None


def _failure_sent(served: Served | None) -> tuple[str, str | None] | None:
    if not served or not (served.has_failed or served.is_truncated):
        return None
    if served.is_truncated:
        return "ended with no terminal event", None
    return ("broke off" if served.error_end is None else "reported an error"), None


def _was_harmed(run: Run, exchange: Exchange) -> bool:
    """Whether an event was damaged in a stream that still ended well, and some of it was lost."""
    from streamdoctor.rules.witness.shown import compare_calls
    from streamdoctor.rules.witness.signs import output_of

    got, intended = exchange.answer, exchange.intended
    if not (exchange.is_lost and got and got.finish and intended):
        return False
    has_every_delta = [p.deltas for p in got.parts] == [p.deltas for p in intended.parts]
    if has_every_delta and any(part.cuts for part in got.parts):
        return False
    if intended.calls:
        histories = (each.ask.history for each in run.facts.all(Exchange) if each.ask)
        last_calls = (
            [p for p in each if p.kind == "call"][-len(intended.calls) :] for each in histories
        )
        return all(compare_calls(intended.calls, calls, ids=False) for calls in last_calls)
    return not OutputText(output_of(run.facts) or "").has(intended.joined("text"))


def _was_mended(run: Run, call: int) -> bool:
    """Whether it was asked again, or another model was. The last attempt is the one that counts."""
    exchanges, profile = run.facts.all(Exchange), run.facts.first(Profile)
    if any(each.call == call and each.was_retried for each in exchanges):
        return True
    if profile and profile.questions:
        # A question that it always asks, as for a title, answers nothing in another's place.
        broken = next((each for each in exchanges if each.call == call), None)
        usual = len(profile.questions)
        later = (each for each in exchanges if each.call > call)
        others = (each for each in later if each.key and each.key.question >= usual)
        return any(broken and _asks_the_same(each, broken) for each in others)
    refused = (each for each in run.timeline.responses if each.opened.status >= 400)
    has_later = any(each.opened.call > call for each in run.timeline.responses)
    return has_later and any(each.opened.call == call for each in refused)


def _asks_the_same(later: Exchange, broken: Exchange) -> bool:
    """It may also ask the model to go on from where it broke off."""
    if not (later.ask and broken.ask):
        return False
    is_same_turn = len(later.ask.history) == len(broken.ask.history)
    return bool(later.ask.prefill) or (is_same_turn and later.prompt_digest == broken.prompt_digest)


def _is_aside(exchange: Exchange | None, profile: Profile) -> bool:
    """The program shows the text of other calls, and not of this one."""
    if not (exchange and exchange.key and profile.shows_whole_text):
        return False
    return profile.shown.get(f"text {exchange.key.question}") == 0


def _may_have_been_noticed(run: Run, response: WatchedResponse | None) -> bool:
    """With no output to go by, an exception that reached the program has to do."""
    if not response or not response.opened.is_traced or run.program_spans.have_error:
        return True
    return any(_follows_failure(raised, response) for raised in run.facts.all(Raised))


def _follows_failure(raised: Raised, response: WatchedResponse) -> bool:
    if response.read_an_error:
        return response.has_error_within(raised.progress.get(response.opened.id, -1))
    return raised.at > (response.broke or response.ended_short or response.opened).at
