"""A history as Anthropic and Bedrock see it: turns of blocks, which alternate between two roles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from streamdoctor.dialects.asking import blocks_of
from streamdoctor.dialects.requirements import Path, numbered
from streamdoctor.model.jsonio import Json


class Block(NamedTuple):
    path: Path
    fields: Json


@dataclass
class HistoryTurn:
    is_models: bool
    blocks: list[Block] = field(default_factory=list)


# The id of a call or of a result, given any block. None for a block of another sort.
IdOf = Callable[[Json], str | None]


def turns_in(body: Json, *, joins_messages: bool) -> list[HistoryTurn]:
    """With `joins_messages`, messages of one role in a row are one turn."""
    turns: list[HistoryTurn] = []
    for at, message in numbered(body, "messages"):
        is_models = message.get("role") == "assistant"
        if not (joins_messages and turns and turns[-1].is_models == is_models):
            turns.append(HistoryTurn(is_models))
        blocks = enumerate(blocks_of(message))
        turns[-1].blocks += (Block(("messages", at, "content", n), each) for n, each in blocks)
    return turns


def unanswered_calls(turns: list[HistoryTurn], call: IdOf, result: IdOf) -> Iterator[Path]:
    for turn, following in pairwise([*turns, HistoryTurn(is_models=False)]):
        yield from _unmatched(turn, call, following, result)


def stray_results(turns: list[HistoryTurn], call: IdOf, result: IdOf) -> Iterator[Path]:
    for before, turn in pairwise([HistoryTurn(is_models=True), *turns]):
        yield from () if turn.is_models else _unmatched(turn, result, before, call)


def _unmatched(turn: HistoryTurn, own: IdOf, other: HistoryTurn, others: IdOf) -> Iterator[Path]:
    left = [others(block.fields) for block in other.blocks]
    for block in turn.blocks:
        if (id := own(block.fields)) is None:
            continue
        if id in left:
            left.remove(id)
        else:
            yield block.path


def tool_loop(turns: list[HistoryTurn], result: IdOf) -> list[HistoryTurn]:
    """Return the model's turns since the newest prompt, if the request ends with their results."""
    loop: list[HistoryTurn] = []
    for turn in turns:
        if turn.is_models:
            loop.append(turn)
        elif all(result(block.fields) is None for block in turn.blocks):
            loop = []
    return loop if turns and not turns[-1].is_models else []
