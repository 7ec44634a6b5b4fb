"""Dividing the runs of a program among machines that do not talk to each other."""

import re
from typing import NamedTuple, TypeVar

from streamdoctor.model.errors import StreamdoctorError

T = TypeVar("T")


class Shard(NamedTuple):
    """Every `step`th item from `start`, so that slow neighbours are parted."""

    start: int
    step: int

    @classmethod
    def parse(cls, given: str | None) -> "Shard":
        if given is None:
            return WHOLE
        numbers = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", given)
        if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
            raise StreamdoctorError(f"--shard {given}: give I/N with I from 1 to N, such as 2/4")
        return cls(int(numbers[1]) - 1, int(numbers[2]))

    def of(self, items: list[T]) -> list[T]:
        return items[self.start :: self.step]

    def divided(self, parts: int) -> list["Shard"]:
        return [Shard(self.start + part * self.step, self.step * parts) for part in range(parts)]


WHOLE = Shard(0, 1)
