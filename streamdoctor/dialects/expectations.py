"""What a dialect's official SDKs expect of a stream. `tests/differential/` holds it to them."""

from typing import Any, ClassVar

from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.clashes import Client, Effect, Returned, SdkCause, SdkFailure
from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Usage


class SdkModel:
    """Sees each event just before the reader does, and notes the clashes.

    A run of events that repeat the one before in all but their delta comes as one event, with
    the deltas joined.
    """

    # The framings in which the SDKs get this dialect. In any other, nothing is claimed of them.
    framings: ClassVar[tuple[str, ...]] = ("sse",)

    def __init__(self, out: UpdateLog) -> None:
        self.out = out
        self._raised: dict[Client, SdkFailure] = {}
        self._differing: dict[tuple[Client, SdkCause], SdkFailure] = {}

    def see_batch(self, first: int, data: list[bytes]) -> None:
        """The unparsed data of the events from number `first`, before they are seen one by one."""

    def see(self, name: str, value: Json) -> None:
        """An event whose data is a JSON object."""

    def see_other(self, name: str, value: Any) -> None:
        """An event whose data is other JSON."""

    def see_text(self, name: str, text: str) -> None:
        """An event whose data is not JSON, which includes `[DONE]`."""

    def close(self) -> None:
        """The body has ended, and the reader has read it all."""

    def compare(self, answer: Answer, usage: Usage) -> None:
        """The last call, made only if the body came whole, with what the stream holds."""

    def hold(self, client: Client, returned: Returned, answer: Answer, usage: Usage) -> None:
        """Note a clash for each value that differs from the stream's, if a reason is known."""
        differences = {}
        if returned.loses_text or returned.text not in (None, answer.joined("text")):
            differences["text"] = "returns another text"
        calls = [_comparable(call.id, call.name, call.value) for call in answer.calls]
        if returned.calls is not None and [_comparable(*c) for c in returned.calls] != calls:
            differences["calls"] = "returns other tool calls"
        if returned.usage not in (None, (usage.input_tokens, usage.output_tokens)):
            has_none = returned.usage == (None, None)
            differences["usage"] = "returns no usage" if has_none else "returns another usage"
        for field, how in differences.items():
            if field in returned.reasons:
                cause, event, detail = returned.reasons[field]
                self.clash(cause, detail, client.differs(how), event=event)

    def clash(self, cause: SdkCause, detail: str, *effects: Effect, event: int = 0) -> None:
        """Note a clash, by default at this event. A client that has raised reads no further."""
        for effect in effects:
            clash = SdkFailure(cause, event or self.out.event, detail, effect)
            if effect.is_fatal:
                self._raised.setdefault(effect.client, clash)
            else:
                self._differing.setdefault((effect.client, cause), clash)

    def has_raised(self, client: Client) -> bool:
        return client in self._raised

    @property
    def clashes(self) -> list[SdkFailure]:
        """In the order of their events. A client that raises returns nothing that could differ."""
        differing = [c for c in self._differing.values() if not self.has_raised(c.effect.client)]
        return sorted([*self._raised.values(), *differing], key=lambda clash: clash.event)


def _comparable(id: Any, name: Any, arguments: Any) -> tuple[Any, Any, Any]:
    if isinstance(arguments, str):
        arguments = jsonio.parsed(arguments)
    if isinstance(arguments, str):
        arguments = arguments.strip().replace("{}", "")
    return id or None, name or None, arguments or None
