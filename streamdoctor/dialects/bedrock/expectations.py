"""What boto3 and the AWS SDK for JavaScript expect of a Converse stream."""

from typing import Any

from streamdoctor.dialects.helpers import an_object
from streamdoctor.dialects.iterators import IteratorExpectations
from streamdoctor.model.clashes import Client, SdkCause
from streamdoctor.model.jsonio import Json

PYTHON = Client("boto3 for Python", "the iterator")
NODE = Client("the AWS SDK for Node", "the iterator")


class ConverseExpectations(IteratorExpectations):
    framings = ("eventstream",)
    iterators = (PYTHON, NODE)

    def see(self, name: str, value: Json) -> None:
        match name:
            case "contentBlockDelta":
                self._see_union(value, "delta")
                self._see_union(an_object(value.get("delta")), "reasoningContent")
            case "contentBlockStart":
                self._see_union(value, "start")
            case "error":
                self.raise_in(PYTHON, "", SdkCause.FAILED, "a frame is an exception")
                self.raise_in(NODE, "", SdkCause.FAILED, "a frame is an exception")

    def _see_union(self, holder: Json, key: str) -> None:
        union: Any = holder.get(key)
        if not isinstance(union, dict):
            return
        count = sum(member is not None for name, member in union.items() if name != "__type")
        if count != 1:
            cause = SdkCause.FIELD_INVALID if count else SdkCause.FIELD_MISSING
            detail = f"`{key}` has {count} members, where exactly one belongs"
            self.raise_in(PYTHON, "ResponseParserError", cause, detail)
