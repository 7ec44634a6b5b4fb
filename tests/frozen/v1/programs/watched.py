"""Three watched streams: one finishes, one is abandoned and one fails."""

import contextlib

import streamdoctor


@streamdoctor.watch(path="watch.jsonl")
def answer(fails=False):
    yield from ("High", " tide")
    if fails:
        raise TimeoutError("no more came")


list(answer())

abandoned = answer()
next(abandoned)
abandoned.close()

with contextlib.suppress(TimeoutError):
    list(answer(fails=True))
