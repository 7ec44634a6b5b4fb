"""One answer that fits a request, and has what some shapes need."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up.values import value_for
from streamdoctor.scenarios.made_up.words import Words
from streamdoctor.scenarios.shapes.shape import Need
from streamdoctor.scenarios.shapes.steps import failed_half_way


@dataclass(frozen=True)
class AnswerBuilder:
    """What an answer says depends on the seed and the turn, and not on its shape."""

    seed: int
    turn: int
    ask: ModelRequest
    dialect: Dialect
    # The arguments that the user gave, by tool.
    given: Mapping[str, Json | None] = field(default_factory=dict)

    def answer(self, tools: Sequence[Tool], needs: Collection[Need]) -> Answer:
        """With a call of each of the tools, or else with text."""
        parts = []
        if "reasoning" in needs or self.ask.wants_reasoning:
            parts.append(self._reasoning())
        if "code" in needs and not tools:
            parts.append(self._code())
        if "text-beside-calls" in needs and tools:
            parts.append(self._words("aside").prose("text", 70))
        parts += (self._call(tool, at, "no-arguments" in needs) for at, tool in enumerate(tools))
        if tools and self.ask.wants_signatures:
            # Only Gemini signs a call. Fitting drops this signature for the others.
            parts[-len(tools)] = replace(parts[-len(tools)], signature=self._signature("call"))
        if not tools:
            parts.append(self._text())
        words = self._words("reply")
        usage = words.tokens()
        if "cached" in needs:
            usage = replace(usage, cached=words.random.randrange(4_100, 9_000))
        is_counted = self.ask.wants_usage or "usage" in needs
        answer = Answer(
            tuple(parts),
            usage=usage if is_counted else None,
            id=words.id(self.dialect.reply_id_prefix),
            model=self.ask.model,
        )
        if "refusal" in needs and not tools:
            return self._refused(answer)
        if "failure" in needs:
            marker = self._words("failure").marker()
            return failed_half_way(answer, f"The server had an error ({marker}).")
        return answer

    def _words(self, purpose: str) -> Words:
        return Words(self.seed, self.turn, purpose)

    def _text(self) -> Part:
        words = self._words("text")
        if self.ask.text_schema is None:
            return words.prose("text")
        value = {"answer": words.marker()}
        if self.ask.text_schema:
            value = value_for(self.ask.text_schema, words)
        return words.in_fragments(Part("text", jsonio.dumps(value).decode()))

    def _reasoning(self) -> Part:
        part = self._words("reasoning").prose("reasoning", 120)
        return replace(part, signature=self._signature("reasoning"))

    def _signature(self, of: str) -> str:
        return base64.b64encode(self._words(f"signature of {of}").id(size=48).encode()).decode()

    def _code(self) -> Part:
        name = self._words("code").marker()
        deltas = ["import", " os", "\n", "import", " sys", "\n\n", name, " =", " os", ".sep", "\n"]
        return Part("code", "").with_deltas([*deltas, "print", "(", name, ",", " sys", ".path)"])

    def _call(self, tool: Tool, at: int, is_bare: bool) -> Part:
        words = self._words(f"call {at}")
        id = words.id(self.dialect.call_id_prefix)
        if is_bare and not tool.schema.get("required"):
            return Part("call", "", id, tool.name)
        value = value_for({"type": "object"} | tool.schema, words)
        arguments = jsonio.dumps(value | (self.given.get(tool.name) or {})).decode()
        return words.in_fragments(Part("call", arguments, id, tool.name))

    def _refused(self, answer: Answer) -> Answer:
        """An API with no field for a refusal gives text, and says so in its finish reason."""
        refusal = self._words("refusal").prose("refusal", 90)
        refused = replace(answer, parts=(refusal,))
        if self.dialect.writer and self.dialect.writer.fit(refused).of_kind("refusal"):
            return refused
        return replace(answer, parts=(replace(refusal, kind="text"),), finish="filter")
