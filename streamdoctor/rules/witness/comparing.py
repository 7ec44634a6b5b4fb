"""Comparing every witness of a run, and making a subject's profile from its first runs."""

import re
from collections.abc import Sequence

from streamdoctor.model.exchanges import Exchange, Profile, Shaped
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceResponse
from streamdoctor.model.showing import OutputText, blocks_of
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.witness import fields, next_request, output, relay, spans
from streamdoctor.rules.witness.comparison import Comparison

_MOST_WORDS = 2000
# A program prints these for a value that never came, without knowing that anything is wrong.
_NOTHINGS = {"none", "null", "undefined", "nan", "nil"}


def compare_run(facts: Observation) -> Comparison:
    """Compare each witness. The output counts only if the answers were whole and all went well."""
    comparison, ran = Comparison(facts), facts.ran
    next_request.compare(comparison)
    if facts.first(ServiceResponse):
        relay.compare(comparison, Downstream(facts))
        return comparison
    has_ended_well = ran.has_succeeded and not ran.was_stopped
    is_all_whole = not any(each.is_lost for each in facts.all(Exchange))
    if has_ended_well and is_all_whole and ran.output is not None:
        compared = fields.compare(comparison, ran.output)
        output.Printed(comparison, OutputText(ran.output)).compare(compared)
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
        words=tuple(sorted(_words_of(runs[0]))[:_MOST_WORDS]),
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


def says_anything_new(facts: Observation, *, on_stderr_too: bool = True) -> bool:
    """The program printed a word that is neither its usual output nor of what it was sent."""
    profile = facts.first(Profile)
    answers = (each.answer for each in facts.all(Exchange) if each.answer)
    sent = " ".join(
        f"{p.id} {p.name} {p.value}" for answer in answers for p in answer.parts
    ).lower()
    new = _words_of(facts, on_stderr_too) - set(profile.words if profile else ()) - _NOTHINGS
    return any(word not in sent for word in new)


def _words_of(facts: Observation, on_stderr_too: bool = True) -> set[str]:
    """Words with digits in them are left out, since they may be ids."""
    errors = facts.ran.errors if on_stderr_too else ""
    text = OutputText(f"{facts.ran.output or ''} {errors}").spellings[-1]
    in_blocks = (set(re.findall(r"\w+", block.lower())) for block in blocks_of(text))
    return {word for words in in_blocks for word in words if word.isalpha()}
