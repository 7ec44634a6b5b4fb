"""Comparing every witness of a run, and making a subject's profile from its first runs."""

from collections import Counter
from collections.abc import Sequence

from streamdoctor.model.exchanges import Exchange, Profile, Shaped, is_made_up
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceResponse
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.witness import (
    coverage,
    fields,
    files,
    follow_up,
    labelled,
    next_request,
    output,
    relay,
    results,
    spans,
)
from streamdoctor.rules.witness.comparison import Comparison
from streamdoctor.rules.witness.signs import output_of, unsent, words_seen

_MOST_WORDS = 20_000


def compare_run(facts: Observation) -> Comparison:
    """Compare each witness. The output counts only if the answers were whole and all went well."""
    comparison, ran = Comparison(facts), facts.ran
    next_request.compare(comparison)
    results.compare(comparison)
    follow_up.compare(comparison)
    is_all_whole = not any(each.is_lost for each in facts.all(Exchange))
    if facts.first(ServiceResponse):
        downstream = Downstream(facts)
        comparison.output = downstream.written
        relay.compare(comparison, downstream)
        has_ended_well = not downstream.failure and downstream.relayed.ending != "client-left"
    else:
        has_ended_well = ran.has_succeeded and not ran.was_stopped
        if has_ended_well and is_all_whole and (printed := output_of(facts)) is not None:
            compared = fields.compare(comparison, printed)
            output.Printed(comparison, comparison.output).compare(compared)
            labelled.compare(comparison)
    if has_ended_well and is_all_whole:
        files.compare(comparison)
        coverage.compare(comparison)
    return comparison


def profile_of(runs: Sequence[Observation]) -> Profile:
    """Return the best that these runs show of each kind of value. The first is of `plain`."""
    comparisons = [compare_run(facts) for facts in runs]
    shown: dict[str, int] = {}
    for comparison in comparisons:
        for kind, fidelity in comparison.shown.items():
            shown[kind] = max(shown.get(kind, 0), int(fidelity))
    for comparison in comparisons:
        for kind, most in comparison.at_most.items():
            shown[kind] = min(shown.get(kind, most), int(most))
    # For spans, the first run that was sent a kind of value decides.
    for facts in reversed(runs):
        shown |= spans.compare(facts).shown
    return Profile(
        shown=shown,
        words=tuple(sorted(words_seen(runs[0], in_files=True))[:_MOST_WORDS]),
        knows_usual_words=runs[0].ran.delivery != "broken",
        is_changeable=_is_changeable(runs),
        result_words=tuple(sorted(results.words_of(runs[0]))[:_MOST_WORDS]),
        shows_nothing=is_made_up(runs[0]) and not any(coverage.of(each)[0] for each in comparisons),
        has_failed=_has_failed(runs[0]),
        questions=_questions_in(runs[0]),
    )


def _has_failed(facts: Observation) -> bool:
    is_service = facts.first(ServiceResponse) is not None
    return facts.ran.has_failed or (is_service and Downstream(facts).failure is not None)


def _questions_in(facts: Observation) -> tuple[str, ...]:
    """Describe each question of a run on made-up answers, and quote no prompt."""
    shaped = facts.first(Shaped)
    if not shaped or shaped.seed is None:
        return ()
    described: dict[int, str] = {}
    for exchange in facts.all(Exchange):
        if exchange.key and (ask := exchange.ask):
            words = [ask.model or ask.path, *(["not streamed"] if not ask.stream else [])]
            if exchange.answer and exchange.answer.calls:
                words.append(f"with the tool {exchange.answer.calls[0].name}")
            described.setdefault(exchange.key.question, ", ".join(words))
    return tuple(described[number] for number in sorted(described))


def _is_changeable(runs: Sequence[Observation]) -> bool:
    """Whether most ordinary runs print a word that no other does."""
    whole = [facts for facts in runs if facts.ran.is_whole and not facts.ran.has_failed]
    seen = [unsent(words_seen(facts, in_files=False), facts) for facts in whole]
    runs_with = Counter(word for words in seen for word in words)
    have_own = [any(runs_with[word] == 1 for word in words) for words in seen]
    return len(seen) > 2 and 2 * sum(have_own) > len(seen)
