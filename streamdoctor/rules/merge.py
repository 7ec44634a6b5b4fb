"""Values that a consumer put together wrongly."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import line_diff, quote, where_they_part
from streamdoctor.model.observation import Corruption, WrongGuess
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run

_WHY = {
    ("dropped", False): ("drops a delta from", "the text so far starts with it"),
    ("replaced", False): ("takes a delta for all of", "it starts with the text so far"),
    ("dropped", True): ("drops the snapshot of", "the text so far starts with it"),
    ("appended", True): ("appends the snapshot to", "neither starts with the other"),
}


@rule("error", "append every delta; replace only on the .done event")
def merge_corrupts(run: Run) -> Iterator[Hit]:
    """Text, code or arguments were lost, doubled or replaced as the deltas were merged.

    A merge that guesses by prefix takes a second `import` for a repeat and drops it. The snapshot
    then no longer starts with the text, and is appended too. No comparison of strings can tell a
    delta from a snapshot; only the event's type can.

    In the legacy engine, this is a warning that cannot fail the run, unless `--engine legacy` is
    given. In a program, it fires for code that the output shows, and with `--expect` for text too.

    Bad:

        if piece.startswith(code):
            code = piece
        elif not code.startswith(piece):
            code += piece

    Good:

        if event.type.endswith(".delta"):
            code += event.delta
        elif event.type.endswith(".done"):
            code = event.code
    """
    yield from run.mismatched("code")
    for corruption in run.facts.all(Corruption):
        if corruption.departure:
            yield _by_prefix(corruption, corruption.departure)
        else:
            message = f"the program's output is not the stream's {corruption.field}"
            yield Hit(message, evidence=tuple(line_diff(corruption.right, corruption.got)))


def _by_prefix(corruption: Corruption, departure: WrongGuess) -> Hit:
    does, because = _WHY[departure.action, departure.is_snapshot]
    label = "snapshot" if departure.is_snapshot else "delta"
    why = [
        f"so far   {quote(departure.so_far, 48)}",
        f"{label:<9}{quote(departure.piece, 18):<15} {departure.action}: {because}",
        "",
    ]
    if corruption.in_output:
        message = f"the program's output is just what the prefix merge makes of {corruption.field}"
        values = line_diff(corruption.right, corruption.got)
    else:
        message = f"the prefix merge {does} {corruption.field}"
        marker, prefix = where_they_part(corruption.right, corruption.got)
        values = [f"marker   {marker}", f"prefix   {prefix}"]
    return Hit(message, departure.event, evidence=(*why, *values))
