"""The neutral updates that every dialect's events become. `event` counts from 1."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import StringIO
from typing import Literal, Self

from streamdoctor.model.answer import Kind


@dataclass(eq=False, slots=True)
class StreamedPart:
    """One value that arrives in pieces."""

    kind: Kind
    id: str | None = None
    name: str = ""
    signature: str | None = None
    # As in `Part`.
    form: str = ""
    # Parts join in this order, and then in the order that they opened.
    rank: int = 0
    # What a call's arguments must be: JSON, JSON where nothing means {}, or any text.
    syntax: Literal["json", "object", "free"] = "json"
    # The argument of a server call that holds a program.
    code_field: str | None = None
    # The protocol marks its end, and that mark has not come.
    awaits_close: bool = False
    # False for a call that its protocol sends with no id, where others have one.
    needs_id: bool = True
    history: list["Deltas | Snapshot"] = field(default_factory=list, repr=False)

    def deltas(self) -> list[str]:
        runs = (update for update in self.history if isinstance(update, Deltas))
        return [piece for run in runs for piece in run.pieces()]

    def value(self) -> str:
        """The last snapshot, and every delta since."""
        pieces = []
        for update in reversed(self.history):
            pieces.append(update.text)
            if isinstance(update, Snapshot):
                break
        return "".join(reversed(pieces))


@dataclass(slots=True)
class Deltas:
    """Pieces to append to one part, none of them empty. They are joined to keep them small."""

    event: int
    part: StreamedPart
    text: str = ""
    sizes: Sequence[int] = ()
    events: Sequence[int] = ()

    def fill(self, pieces: list[str], events: list[int]) -> Self:
        self.text = "".join(pieces)
        sizes = list(map(len, pieces))
        self.sizes = bytes(sizes) if max(sizes) < 256 else array("I", sizes)
        self.events = packed(events)
        return self

    def pieces(self) -> list[str]:
        return list(map(StringIO(self.text, newline="").read, self.sizes))

    def between(self, after: int, through: int) -> "Deltas | None":
        start, end = bisect_right(self.events, after), bisect_right(self.events, through)
        if start == end:
            return None
        if end - start == len(self.events):
            return self
        events = list(self.events[start:end])
        return Deltas(events[0], self.part).fill(self.pieces()[start:end], events)


@dataclass(slots=True)
class Snapshot:
    """The part's whole value. `own` marks its own `.done` event, and not an enclosing object."""

    event: int
    part: StreamedPart
    text: str
    own: bool = False


@dataclass(slots=True)
class Started:
    event: int
    id: str | None
    model: str | None


@dataclass(slots=True)
class PartOpened:
    event: int
    part: StreamedPart


@dataclass(slots=True)
class PartDropped:
    """The provider took the part back."""

    event: int
    part: StreamedPart


@dataclass(slots=True)
class Counted:
    event: int
    input_tokens: int | None
    output_tokens: int | None
    # Cached input that the provider leaves out of `input_tokens`.
    cached_apart: int = 0
    # Reasoning that it leaves out of `output_tokens`.
    reasoning_apart: int = 0


@dataclass(slots=True)
class Finished:
    """Why the model stopped. `cut_short` is true for a token limit or a filter."""

    event: int
    reason: str
    cut_short: bool


@dataclass(slots=True)
class Failed:
    event: int
    code: str | None
    message: str
    # What the provider said, if the error is a gateway's and wraps that.
    inner_reason: str | None = None


@dataclass(slots=True)
class Ended:
    """The terminal event. `is_assumed` marks the last event of an unknown dialect instead."""

    event: int
    is_assumed: bool = False


Update = (
    Deltas | Snapshot | Started | PartOpened | PartDropped | Counted | Finished | Failed | Ended
)


def packed(numbers: list[int]) -> Sequence[int]:
    """The same numbers in little memory. Evenly spaced ones take none."""
    step = numbers[1] - numbers[0] if len(numbers) > 1 else 1
    if step > 0:
        spaced = range(numbers[0], numbers[-1] + 1, step)
        if len(spaced) == len(numbers) and list(spaced) == numbers:
            return spaced
    return array("I", numbers)
