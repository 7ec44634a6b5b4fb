"""The ways in which a subject may rightly take one answer."""

import re
from collections.abc import Iterator
from dataclasses import replace

from streamdoctor.model.answer import Answer

THINK_TAG = "think>"
_THOUGHTS = re.compile(r"\A\s*<think>.*</think>", re.DOTALL)


def versions_of(answer: Answer) -> Iterator[Answer]:
    """Yield the answer itself, then each other choice, and then its text without any asides."""
    yield answer
    yield from (replace(answer, parts=other.parts) for other in answer.other_choices)
    if final := tuple(part for part in answer.parts if part.form == "final_answer"):
        yield replace(answer, parts=final)
    for text in answer.of_kind("text")[:1]:
        if thoughts := _THOUGHTS.match(text.value):
            start = thoughts.end()
            cuts = tuple(cut - start for cut in text.cuts if cut > start)
            yield replace(answer, parts=(replace(text, value=text.value[start:], cuts=cuts),))


def mixture_of(answer: Answer) -> str | None:
    """Return how the text starts for one who joins the deltas of all its choices."""
    choices = (answer, *answer.other_choices)
    deltas = [[d for part in each.of_kind("text") for d in part.deltas][:2] for each in choices]
    if len(choices) == 1 or any(len(each) < 2 for each in deltas):
        return None
    return "".join(delta for turn in zip(*deltas, strict=True) for delta in turn)
