"""The base of each dialect's reader, with typed access to JSON that nothing has checked."""

from typing import Any

from streamdoctor.dialects.blocks import Blocks
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

_JSON_TYPES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
}


class Reader:
    """Reads one stream. This base, for an unknown dialect, understands errors alone.

    What `read` does with an event must not depend on the text of its delta, beyond whether it is
    empty: the decoder does not call it for events that differ from the last in that text alone.
    """

    # Top-level keys that vary between deltas, and that `read` does not need after the first.
    unread: tuple[str, ...] = ()

    def __init__(self, out: UpdateLog) -> None:
        self.out = out
        # The stream only looked like this dialect, so it is in an unknown one.
        self.is_mistaken = False
        self.blocks = Blocks(out)
        self._only: dict[Kind, StreamedPart] = {}

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        return False

    def read(self, name: str, value: Json) -> None:
        self.read_error(name, value)

    def read_done(self) -> None:
        """The `[DONE]` sentinel came."""

    def close(self) -> None:
        """The body is over."""
        self.blocks.close()

    def read_error(self, name: str, value: Json) -> bool:
        error = value.get("error") or (name == "error" and (value or "an empty error event"))
        if error or value.get("object") == "error":
            self.out.fail(error or value)
            return True
        return False

    def restart(self) -> None:
        """The stream starts again, so nothing more goes to the parts so far."""
        self.blocks.close()
        self.out.restart()
        self._only.clear()
        self.blocks = Blocks(self.out)

    def append_to_only(self, kind: Kind, text: str) -> None:
        """For protocols with no parts, in which all the text of a kind is one value."""
        if text:
            if kind not in self._only:
                self._only[kind] = self.out.open(StreamedPart(kind))
            self.out.append(self._only[kind], text)

    def add_whole(self, part: StreamedPart, value: Any) -> None:
        """A part that comes in one piece, as text or as parsed JSON."""
        self.out.snapshot(self.out.open(part), as_text(value))

    def add_redacted(self, data: Any) -> None:
        """Reasoning that is all encrypted. A client has to send it back, as it does a signature."""
        self.sign(self.out.open(StreamedPart("reasoning", form="redacted")), data)

    def sign(self, part: StreamedPart, signature: Any) -> None:
        if signature and isinstance(signature, str):
            part.signature = signature
            self.out.changed_state()

    def count(
        self, usage: Json, input_key: str, output_key: str, cached: int = 0, reasoning: int = 0
    ) -> None:
        """`cached` and `reasoning` are tokens that the provider leaves out of the two counts."""
        if usage:
            read, written = self.integer(usage, input_key), self.integer(usage, output_key)
            self.out.count(read, written, cached, reasoning)

    def count_sum(self, usages: list[Json], input_key: str, output_key: str) -> None:
        """For counts that come in shares, such as one for each model."""

        def total(key: str) -> int | None:
            counts = [count for each in usages if (count := self.integer(each, key)) is not None]
            return min(sum(counts), 2**63 - 1) if counts else None

        self.out.count(total(input_key), total(output_key))

    def count_details(self, usage: Json, input_key: str, output_key: str) -> None:
        """The cached and reasoning counts, in OpenAI's shape. Vendors fill these loosely."""
        if cached := count_at(usage, input_key, "cached_tokens"):
            self.out.cached_tokens = cached
        if reasoning := count_at(usage, output_key, "reasoning_tokens"):
            self.out.reasoning_tokens = reasoning

    def string(self, owner: Json, key: str) -> str:
        value = owner.get(key)
        return value if type(value) is str else self._absent(key, value, str) or ""

    def integer(self, owner: Json, key: str) -> int | None:
        value = owner.get(key)
        if type(value) is float and value.is_integer():
            value = int(value)
        if type(value) is int:
            return value if abs(value) < 2**63 else None
        self._absent(key, value, int)
        return None

    def object(self, owner: Json, *keys: str) -> Json:
        for key in keys:
            value = owner.get(key)
            owner = value if type(value) is dict else self._absent(key, value, dict) or {}
        return owner

    def objects(self, owner: Json, key: str) -> list[Json]:
        value = owner.get(key)
        if type(value) is not list:
            self._absent(key, value, list)
            return []
        return [
            item for item in value if type(item) is dict or self._absent(f"{key}[]", item, dict)
        ]

    def _absent(self, key: str, value: Any, expected: type) -> Any:
        if value is not None:
            detail = f"`{key}` is {json_type(value)}, where {_JSON_TYPES[expected]} belongs"
            self.out.note(Anomaly.WRONG_TYPE, detail)


def json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def count_at(value: Any, *keys: str) -> int:
    """A detail of the usage. It is 0 if it is missing or no count, which is not an anomaly."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int else 0


def type_of(value: Json, key: str = "type") -> str:
    kind = value.get(key)
    return kind if isinstance(kind, str) else ""
