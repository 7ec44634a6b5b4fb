"""InvokeModel's chunks for the families that have a format of their own, such as Llama's."""

from streamdoctor.dialects.openai_chat.reader import OpenAiChatReader
from streamdoctor.model.jsonio import Json

_METRICS = "amazon-bedrock-invocationMetrics"
# The list that holds a chunk's choices: Mistral's and DeepSeek's, Mistral's older one, Cohere's.
_LISTS = ("choices", "outputs", "generations")
# A choice's text: in any of those lists, then Llama's, Titan's and Claude 2's.
_TEXTS = ("text", "generation", "outputText", "completion")
_REASONS = ("stop_reason", "completionReason", "finish_reason")


class BedrockInvokeReader(OpenAiChatReader):
    """Each chunk is respelled as one of Chat Completions, whose tool calls Mistral shares."""

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        if name != "chunk":
            return False
        choices = value.get("choices")
        if isinstance(choices, list) and choices and isinstance(choices[0], dict):
            return "stop_reason" in choices[0] and "finish_reason" not in choices[0]
        return any(key in value for key in (*_LISTS[1:], *_TEXTS[1:]))

    def read(self, name: str, value: Json) -> None:
        listed = [choice for key in _LISTS for choice in self.objects(value, key)]
        choices = [self._as_choice(given) | {"index": given.get("index")} for given in listed]
        # Titan's own `index` may count its chunks.
        super().read(name, value | {"choices": choices or [self._as_choice(value)]})
        self.count(self.object(value, _METRICS), "inputTokenCount", "outputTokenCount")

    def close(self) -> None:
        """No `[DONE]` is owed."""

    def _as_choice(self, given: Json) -> Json:
        text = "".join(self.string(given, key) for key in _TEXTS)
        message = given.get("message")
        return {
            "delta": message if isinstance(message, dict) else {"content": text},
            "finish_reason": next(filter(None, map(given.get, _REASONS)), None),
        }
