"""What a dialect's official SDKs expect of a stream. `tests/differential/` holds it to them."""

from typing import Any, ClassVar

from streamdoctor.dialects.transcript import Transcript
from streamdoctor.model.clashes import Cause, Clash, Client, Effect
from streamdoctor.model.jsonio import Json


class Expectations:
    """Sees each event just before the reader does, and notes the clashes.

    It is not shown a run of events that repeat the one before in all but their delta.
    """

    # The framings in which the SDKs get this dialect. In any other, nothing is claimed of them.
    framings: ClassVar[tuple[str, ...]] = ("sse",)

    def __init__(self, out: Transcript) -> None:
        self.out = out
        self._raised: dict[Client, Clash] = {}
        self._differing: dict[tuple[Client, Cause], Clash] = {}

    def see(self, name: str, value: Json) -> None:
        """An event whose data is a JSON object."""

    def see_other(self, name: str, value: Any) -> None:
        """An event whose data is other JSON."""

    def see_text(self, name: str, text: str) -> None:
        """An event whose data is not JSON, which includes `[DONE]`."""

    def close(self) -> None:
        """The body has ended, and the reader has read it all."""

    def clash(self, cause: Cause, detail: str, *effects: Effect, event: int = 0) -> None:
        """Note a clash, by default at this event. A client that has raised reads no further."""
        for effect in effects:
            clash = Clash(cause, event or self.out.event, detail, effect)
            if effect.is_fatal:
                self._raised.setdefault(effect.client, clash)
            else:
                self._differing.setdefault((effect.client, cause), clash)

    def has_raised(self, client: Client) -> bool:
        return client in self._raised

    @property
    def clashes(self) -> list[Clash]:
        """In the order of their events. A client that raises returns nothing that could differ."""
        differing = [c for c in self._differing.values() if not self.has_raised(c.effect.client)]
        return sorted([*self._raised.values(), *differing], key=lambda clash: clash.event)
