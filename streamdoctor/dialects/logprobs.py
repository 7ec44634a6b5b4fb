"""Made-up log probabilities, which each dialect spells in its own way."""

import re
from typing import NamedTuple

from streamdoctor.model.jsonio import Json

_MOST_RIVALS = 20


class Token(NamedTuple):
    text: str
    logprob: float


def tokens_in(text: str) -> list[Token]:
    pieces = re.findall(r"\s*\S+|\s+", text)
    return [Token(piece, -(1 + len(piece) % 7) / 32) for piece in pieces]


def likeliest(token: Token, count: int) -> list[Token]:
    """Return so many tokens that could have stood in its place, with itself first."""
    ranks = range(min(count, _MOST_RIVALS))
    return [Token(token.text + "s" * rank, token.logprob - 3 * rank) for rank in ranks]


def as_openai(text: str, count: int) -> list[Json]:
    """Ollama spells them so too."""

    def entry(token: Token) -> Json:
        data = list(token.text.encode(errors="replace"))
        return {"token": token.text, "logprob": token.logprob, "bytes": data}

    return [
        entry(token) | {"top_logprobs": [entry(each) for each in likeliest(token, count)]}
        for token in tokens_in(text)
    ]
