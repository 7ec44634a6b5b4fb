"""What went into a service and what came out of it, as two results that `diff` can compare."""

from collections.abc import Iterator
from dataclasses import dataclass

from streamdoctor.decoding.reading import Reading
from streamdoctor.diff.fields import Change, changes
from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json, parsed
from streamdoctor.model.records import SERVICE
from streamdoctor.model.services import ServiceResponse
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.storage import facts


@dataclass(frozen=True)
class Sides:
    """The two results have the same fields: those that can be read on both sides."""

    upstream: Json
    downstream: Json
    relayed: ServiceResponse

    def changes(self, *, ids: bool = False) -> Iterator[Change]:
        for change in changes(self.upstream, self.downstream, ids=ids):
            if change.field != "text" or not self._has_only_stopped_sooner():
                yield change

    def _has_only_stopped_sooner(self) -> bool:
        """How much of a text comes out before a failure or a disconnect is a race."""
        outcomes = {side.get("outcome") for side in (self.upstream, self.downstream)}
        is_a_start: bool = self.upstream["text"].startswith(self.downstream["text"])
        return outcomes in ({"failed"}, {"aborted"}) and is_a_start


def sides_of(saved: Reading) -> Sides | None:
    """None unless it is a saved run of a service."""
    if not any(fact.get("what") == ServiceResponse.what for fact in saved.end.facts):
        return None
    seen = facts.load(saved.end.facts)
    downstream = Downstream(seen)
    went_in = _fields(_sent(downstream) or saved.answer, saved.dialect.name)
    came_out = _came_out(downstream, went_in)
    is_broken = any(each.is_lost for each in downstream.exchanges)
    if downstream.relayed.ending == "client-left":
        went_in["outcome"] = came_out["outcome"] = "aborted"
    elif is_broken:
        went_in["outcome"] = "failed"
        came_out["outcome"] = "completed" if downstream.passes_for_whole else "failed"
    # A service may hold back all but the text until the answer is whole.
    names = ["dialect", "outcome", "text"] if is_broken else list(came_out)
    run = {"source": saved.trace.source, "index": 0, "fault": seen.ran.fault, "subject": SERVICE}
    return Sides(
        run | {name: went_in[name] for name in names},
        run | {name: came_out[name] for name in names},
        downstream.relayed,
    )


def _came_out(downstream: Downstream, went_in: Json) -> Json:
    if downstream.reading:
        fields = _fields(downstream.reading.answer, downstream.layout.dialect)
    else:
        # Of a service's own protocol, only the place of the text and a failure are known.
        outcome = "incomplete" if went_in["outcome"] == "incomplete" else "completed"
        fields = {"dialect": None, "text": downstream.text, "outcome": outcome}
    return fields | {"outcome": "failed"} if downstream.failure else fields


def _sent(downstream: Downstream) -> Answer | None:
    """The streamed answers as one, since a service may run an agent."""
    counted = (each for each in downstream.exchanges if each.is_stream and not each.was_retried)
    answers = [each.answer for each in counted if each.answer]
    if len(answers) <= 1:
        return next(iter(answers), None)
    parts = tuple(part for answer in answers for part in answer.parts if part.kind != "call")
    last = answers[-1]
    return Answer((*parts, *last.calls), last.finish, last.usage, last.failure)


def _fields(answer: Answer, dialect: str | None) -> Json:
    usage = answer.usage
    return {
        "dialect": dialect,
        "outcome": answer.outcome,
        "text": answer.joined("text"),
        "reasoning": answer.joined("reasoning"),
        "refusal": answer.joined("refusal"),
        "tool_calls": [
            {"id": call.id, "name": call.name, "arguments": parsed(call.value)}
            for call in answer.calls
        ],
        "signatures": [part.signature for part in answer.parts if part.signature],
        "usage": {"input_tokens": usage and usage.input, "output_tokens": usage and usage.output},
    }
