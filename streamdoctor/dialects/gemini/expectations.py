"""What google-genai and @google/genai expect of a stream."""

import re

from streamdoctor.dialects.helpers import an_object, not_json, objects
from streamdoctor.dialects.iterators import IteratorExpectations
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json

PYTHON = Client("google-genai for Python", "the iterator")
NODE = Client("@google/genai for Node", "the iterator")

# Either alphabet, with or without its padding.
_BASE64 = re.compile(r"[\w+/-]*={0,2}", re.ASCII)


class GeminiExpectations(IteratorExpectations):
    iterators = (PYTHON, NODE)
    values = ("text", "a tool call")
    gives_whole_calls = True
    # The first event in which they take another candidate for the answer.
    _stray_candidate = 0

    def see(self, name: str, value: Json) -> None:
        if name == "error" or next(iter(value), None) == "error":
            self.raise_in(PYTHON, "", SdkCause.FAILED, "an event reports an error")
        elif name:
            flaw = SdkCause.NAME_WRONG, "an event has an `event:` line, which Gemini never sends"
            self.raise_in(PYTHON, "UnknownApiResponseError", *flaw)
            self.skip_in(NODE, *flaw)
        candidates = value.get("candidates")
        if candidates and type(candidates) is list:
            self._see_candidate(name, an_object(candidates[0]))

    def see_text(self, name: str, text: str) -> None:
        if text and not self.out.failed:
            flaw = not_json(text)
            self.raise_in(PYTHON, "UnknownApiResponseError", *flaw)
            if not name:
                self.raise_in(NODE, "SyntaxError", *flaw)

    def close(self) -> None:
        if self._stray_candidate and not self.out.failed:
            effects = (each.differs("adds it to the answer") for each in self.iterators)
            detail = "a chunk begins with a candidate whose `index` is not 0"
            self.clash(SdkCause.FIELD_INVALID, detail, *effects, event=self._stray_candidate)

    def _see_candidate(self, name: str, candidate: Json) -> None:
        """Both take the first candidate of each chunk for the answer, whatever its `index`."""
        for part in objects(an_object(candidate.get("content")).get("parts")):
            signature = part.get("thoughtSignature")
            if isinstance(signature, str) and not _is_base64(signature):
                detail = "a `thoughtSignature` is not base64"
                self.raise_in(PYTHON, "ValidationError", SdkCause.FIELD_INVALID, detail)
            if candidate.get("index") and not name and _is_answer(part):
                self._stray_candidate = self._stray_candidate or self.out.event


def _is_answer(part: Json) -> bool:
    return bool(part.get("functionCall") or (part.get("text") and not part.get("thought")))


def _is_base64(text: str) -> bool:
    return len(text.rstrip("=")) % 4 != 1 and _BASE64.fullmatch(text) is not None
