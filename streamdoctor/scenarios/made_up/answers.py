"""One answer that fits a request, and has what some shapes need."""

import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from streamdoctor.dialects import models, signing
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Part, Tokens
from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up import prefills
from streamdoctor.scenarios.made_up.values import value_for
from streamdoctor.scenarios.made_up.words import LONGEST_PROSE, MARKER, Words
from streamdoctor.scenarios.shapes.shape import Need
from streamdoctor.scenarios.shapes.steps import failed_half_way

# Under a lower limit the model does not get to the end of even a short answer.
FEWEST_TOKENS = 16
_CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class AnswerBuilder:
    """What an answer says depends on the seed and the turn, and not on its shape."""

    seed: int
    turn: int
    ask: ModelRequest
    dialect: Dialect
    # The arguments that the user gave, by tool.
    given: Mapping[str, Json | None] = field(default_factory=dict)
    # The text that the user gave for this request.
    given_text: str | None = None
    choice: int = 0

    @property
    def writes_prose(self) -> bool:
        """Its text is free, so a shape may put words into it."""
        return self._set_text() is None

    def answer(self, tools: Sequence[Tool], needs: Collection[Need]) -> Answer:
        """With a call of each of the tools, or else with text."""
        is_counted = self.ask.wants_usage or "usage" in needs
        others = (replace(self, choice=number) for number in range(1, self.ask.choices))
        answer = Answer(
            self._parts(tools, needs),
            usage=self._usage(needs) if is_counted else None,
            id=self._words("reply").id(self.dialect.reply_id_prefix),
            model=models.as_in_reply(self.ask.model),
            stopped_at=next(iter(self.ask.stop_sequences), None) if "stop" in needs else None,
            other_choices=tuple(Answer(other._parts(tools, ())) for other in others),
        )
        if "refusal" in needs and not tools:
            return self._refused(answer)
        if "failure" in needs:
            marker = self._words("failure").marker()
            return failed_half_way(answer, f"The server had an error ({marker}).")
        return answer

    def unlike_history(self, tools: Sequence[Tool]) -> Self:
        """A service may keep one conversation through many runs, and no answer may come twice."""
        if not self.ask.history:
            return self
        earlier = " ".join(f"{part.id} {part.value}" for part in self.ask.history).lower()
        parts = self._parts(tools, ())
        own = re.findall(MARKER, " ".join(part.value for part in parts).lower())
        own += (part.id.lower() for part in parts if part.id)
        if not any(each in earlier for each in own):
            return self
        return replace(self, turn=zlib.crc32(earlier.encode(errors="replace")))

    def _parts(self, tools: Sequence[Tool], needs: Collection[Need]) -> tuple[Part, ...]:
        parts = []
        if "reasoning" in needs or self.ask.wants_reasoning:
            parts.append(self._signed(self._words("reasoning").prose("reasoning", 120)))
        elif self.ask.has("thinking") and self.dialect.sends_hidden_reasoning:
            parts.append(self._signed(Part("reasoning", "")))
        if "code" in needs and not tools:
            parts.append(self._code())
        if "text-beside-calls" in needs and tools:
            parts.append(self._words("aside").prose("text", 70))
        calls = [self._call(tool, at, "no-arguments" in needs) for at, tool in enumerate(tools)]
        first, *rest = calls or [self._text()]
        is_signed = self.ask.signs_output or "signature" in needs
        return (*parts, self._signed(first) if is_signed else first, *rest)

    def _words(self, purpose: str) -> Words:
        of_choice = f" of choice {self.choice}" if self.choice else ""
        return Words(self.seed, self.turn, purpose + of_choice)

    def _usage(self, needs: Collection[Need]) -> Tokens:
        words = self._words("usage")
        usage = words.tokens(self.ask.max_tokens)
        usage = replace(usage, unbilled=words.random.randrange(500, 900))
        if "cached" in needs:
            usage = replace(usage, cached=words.random.randrange(4_100, 9_000))
        if "reasoning-tokens" in needs:
            return replace(usage, reasoning=usage.output * 3 // 5)
        return replace(usage, reasoning=usage.output // 5 if self.ask.has("thinking") else 0)

    def _text(self) -> Part:
        words, text = self._words("text"), self._set_text()
        if text is not None:
            return words.in_fragments(Part("text", text))
        limit = self.ask.max_tokens or LONGEST_PROSE
        length = limit * _CHARACTERS_PER_TOKEN if limit >= FEWEST_TOKENS else LONGEST_PROSE
        prose = words.prose("text", min(length, LONGEST_PROSE))
        return prefills.continued(self.ask.prefill, prose)

    def _set_text(self) -> str | None:
        """Return the text, if the user or the request sets its form."""
        ask, words = self.ask, self._words("value")
        if self.given_text is not None:
            return self.given_text.removeprefix(ask.prefill)
        if ask.text_values:
            return words.random.choice(ask.text_values)
        if ask.text_schema is None:
            return prefills.json_continuation(ask.prefill, words)
        value = value_for(ask.text_schema, words) if ask.text_schema else {"answer": words.marker()}
        return jsonio.dumps(value).decode().removeprefix(ask.prefill)

    def _signed(self, part: Part) -> Part:
        salt = self._words(f"signature of {part.kind}").id()
        return replace(part, signature=signing.signature(part.value, salt))

    def _code(self) -> Part:
        name = self._words("code").marker()
        deltas = ["import", " os", "\n", "import", " sys", "\n\n", name, " =", " os", ".sep", "\n"]
        return Part("code", "").with_deltas([*deltas, "print", "(", name, ",", " sys", ".path)"])

    def _call(self, tool: Tool, at: int, is_bare: bool) -> Part:
        words, prefix = self._words(f"call {at}"), self.dialect.call_id_prefix
        id = None if prefix is None else words.id(prefix)
        call = Part("call", "", id, tool.name, form=tool.form, namespace=tool.namespace)
        if is_bare and not tool.schema.get("required"):
            return replace(call, value=self.dialect.no_arguments)
        value = value_for({"type": "object"} | tool.schema, words)
        value |= self.given.get(tool.name) or {}
        text = str(value.get("input")) if tool.form == "custom" else jsonio.dumps(value).decode()
        return words.in_fragments(replace(call, value=text))

    def _refused(self, answer: Answer) -> Answer:
        """An API with no field for a refusal gives text, and says so in its finish reason."""
        refusal = self._words("refusal").prose("refusal", 90)
        refused = replace(answer, parts=(refusal,))
        if self.dialect.writer and self.dialect.writer.fit(refused).of_kind("refusal"):
            return refused
        return replace(answer, parts=(replace(refusal, kind="text"),), finish="filter")
