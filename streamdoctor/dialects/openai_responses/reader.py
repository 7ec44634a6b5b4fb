"""Reading its events."""

from collections import defaultdict
from dataclasses import dataclass, field

from streamdoctor.dialects.blocks import discard_repeated, is_same_call, note_misplaced
from streamdoctor.dialects.reader import Reader, as_text, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# For each event stem: its part's kind, its item's type, its sub-index, and its field in `.done`.
_STEMS: dict[str, tuple[Kind, str, str, str]] = {
    "output_text": ("text", "message", "content_index", "text"),
    "refusal": ("refusal", "message", "content_index", "refusal"),
    "reasoning_text": ("reasoning", "reasoning", "content_index", "text"),
    "reasoning": ("reasoning", "reasoning", "content_index", "text"),
    "reasoning_summary_text": ("reasoning", "reasoning", "summary_index", "text"),
    "function_call_arguments": ("call", "function_call", "", "arguments"),
    "custom_tool_call_input": ("call", "custom_tool_call", "", "input"),
    "mcp_call_arguments": ("server-call", "mcp_call", "", "arguments"),
    "code_interpreter_call_code": ("code", "code_interpreter_call", "", "code"),
}
# Items that hold one value: its kind and its field.
_SINGLE = {item: (kind, key) for kind, item, sub, key in _STEMS.values() if not sub}
_SINGLE |= {
    "program": ("code", "code"),
    "shell_call": ("builtin-call", "action"),
    "local_shell_call": ("builtin-call", "action"),
    "computer_call": ("builtin-call", "action"),
    "apply_patch_call": ("builtin-call", "operation"),
}
# The stems whose deltas fill one field of a built-in call, and their items' types.
_DRAFTS = {
    "shell_call_command": "shell_call",
    "apply_patch_call_operation_diff": "apply_patch_call",
}
_CONTENT: dict[str, tuple[Kind, str]] = {
    "output_text": ("text", "text"),
    "text": ("text", "text"),
    "refusal": ("refusal", "refusal"),
    "reasoning_text": ("reasoning", "text"),
    "summary_text": ("reasoning", "text"),
}
_KINDS = {"message": "text"} | {item: kind for item, (kind, _) in _SINGLE.items()}
_TERMINALS = ("completed", "incomplete", "failed", "done", "cancelled")

Slot = tuple[Kind, str, int]
_FIRST_SUMMARY: Slot = ("reasoning", "summary_index", 0)


@dataclass(eq=False)
class _Item:
    index: int
    type: str
    id: str
    parts: dict[Slot, StreamedPart] = field(default_factory=dict)
    is_done: bool = False
    # Of a built-in call: its value as it was added, and the deltas of each command or of its diff.
    draft: Json = field(default_factory=dict)
    pieces: dict[int, list[str]] = field(default_factory=dict)


class OpenAiResponsesReader(Reader):
    unread = ("sequence_number", "obfuscation", "logprobs")

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._items: dict[int, _Item] = {}
        self._by_id: dict[str, _Item] = {}
        self._added: list[_Item] = []
        self._created = False

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        kind = type_of(value) or name
        if not kind and "sequence_number" in value:
            return isinstance(value.get("response"), dict)
        return kind.startswith("response.") or (kind == "error" and "sequence_number" in value)

    def read(self, name: str, value: Json) -> None:
        kind = type_of(value) or name
        stem, _, step = kind.removeprefix("response.").rpartition(".")
        if stem in _STEMS and step in ("delta", "done"):
            self._read_value(stem, step, value)
        elif stem == "output_item":
            self._read_item(step, value)
        elif stem in ("content_part", "reasoning_summary_part") and step == "done":
            sub = "content_index" if stem == "content_part" else "summary_index"
            self._read_part(sub, value)
        elif stem in _DRAFTS and step == "delta":
            self._read_draft(_DRAFTS[stem], value)
        elif stem == "audio.transcript" and step == "delta":
            self.append_to_only("text", self.string(value, "delta"))
        elif stem == "audio":
            self.out.has_other_output = True
        elif kind in ("error", "response.error") or not kind.startswith("response."):
            self.read_error("error" if kind.endswith("error") else name, value)
        elif not stem:
            self._read_response(step, self.object(value, "response"))

    def close(self) -> None:
        """A built-in call that never came whole holds what was streamed of it."""
        for item in self._added:
            part = item.parts.get(("builtin-call", "", 0))
            if part and not part.history:
                self.out.snapshot(part, as_text(_drafted(item) or None))

    def _read_response(self, step: str, response: Json) -> None:
        if step == "created" and self._created:
            self.restart()
            self._items, self._by_id, self._added = {}, {}, []
        if step == "created" or not self.out.started:
            self._created = step == "created"
            self.out.start(self.string(response, "id"), self.string(response, "model"))
        if step not in _TERMINALS:
            return
        status = self.string(response, "status")
        status = status if step in ("completed", "done") and status in _TERMINALS else step
        self._read_output(self.objects(response, "output"), status)
        usage = self.object(response, "usage")
        self.count(usage, "input_tokens", "output_tokens")
        self.count_details(usage, "input_tokens_details", "output_tokens_details")
        if (status == "failed" or response.get("error")) and not self.out.failed:
            self.out.fail(response.get("error") or "the response failed")
        reason = self.string(self.object(response, "incomplete_details"), "reason")
        cut_short = status in ("incomplete", "cancelled")
        self.out.finish(reason if cut_short and reason else status, cut_short=cut_short)
        self.out.end()

    def _read_value(self, stem: str, step: str, value: Json) -> None:
        kind, item_type, sub, key = _STEMS[stem]
        item = self._item(value, item_type)
        if item.type != item_type and not sub:
            # It would make a call or a program that nothing else speaks of.
            return
        part = self._part(item, (kind, sub, self.integer(value, sub) or 0))
        if step == "delta":
            self.out.append(part, self.string(value, "delta"))
        elif key in value:
            part.name = part.name or self.string(value, "name")
            self.out.snapshot(part, self.string(value, key), own=True)

    def _read_draft(self, item_type: str, value: Json) -> None:
        pieces = self._item(value, item_type).pieces
        place = self.integer(value, "command_index") or 0
        pieces.setdefault(place, []).append(self.string(value, "delta"))

    def _read_part(self, sub: str, value: Json) -> None:
        given = self.object(value, "part")
        if type_of(given) in _CONTENT:
            kind, key = _CONTENT[type_of(given)]
            item = self._item(value, "reasoning" if kind == "reasoning" else "message")
            slot = (kind, sub, self.integer(value, sub) or 0)
            # A part under an index that no delta used would double the text.
            if slot in item.parts or not item.parts:
                self.out.snapshot(self._part(item, slot), self.string(given, key))

    def _read_item(self, step: str, value: Json) -> None:
        given = self.object(value, "item")
        index, id = self.integer(value, "output_index"), self.string(given, "id")
        item_type, call_id = type_of(given), self.string(given, "call_id")
        item = self._find(index, id or call_id)
        if step == "added":
            item = self._added_before(item, given)
        elif not (item and item.type == item_type):
            item = self._open_item(item_type, id, call_id, index) or item
        if item is None or (item_type and item.type != item_type):
            item = self._add(index, item_type, id)
        if call_id:
            self._by_id[call_id] = item
        self._check_id(item, id)
        if step == "done":
            self._settle(item, given)
            item.is_done = True
            for part in item.parts.values():
                part.awaits_close = False
        elif item.type in _SINGLE:
            self._name(item, given)
            if item.type in _DRAFTS.values():
                item.draft = self.object(given, _SINGLE[item.type][1])

    def _added_before(self, item: _Item | None, given: Json) -> _Item | None:
        """`item` is in the place of one that is added. Some gateways give all the same index."""
        if item is None:
            return None
        call = item.parts.get(("call", "", 0))
        call_id, name = self.string(given, "call_id"), self.string(given, "name")
        if call and call.history and is_same_call(call, call_id, name):
            discard_repeated(self.out, call)
            self._added.remove(item)
            item.is_done = True
        is_other_call = call and call.id and call_id and call.id != call_id
        return None if item.is_done or is_other_call else item

    def _read_output(self, output: list[Json], status: str) -> None:
        streamed: dict[str, list[_Item]] = defaultdict(list)
        for item in self._added:
            streamed[item.type].append(item)
        if not output and status == "completed" and self._has_streamed():
            self.out.note(Anomaly.SNAPSHOT_DIFFERS, "the final `output` is empty")
        final: dict[str, list[tuple[int, Json]]] = defaultdict(list)
        for index, given in enumerate(output):
            final[type_of(given)].append((index, given))
        for item_type, givens in final.items():
            self._read_final(streamed[item_type], givens)

    def _has_streamed(self) -> bool:
        return any(part.history for item in self._added for part in item.parts.values())

    def _read_final(self, items: list[_Item], givens: list[tuple[int, Json]]) -> None:
        """Pair the final items of one type with the streamed ones; ids and indexes may differ."""
        whole = "".join(text for _, given in givens for text in self._values(given).values())
        so_far = "".join(self.out.value(part) for item in items for part in item.parts.values())
        if len(givens) != len(items) and whole and whole == so_far:
            return
        by_id = {item.id: item for item in items if item.id}
        ids_hold = len(by_id) == len(items) and any(type_of(g, "id") in by_id for _, g in givens)
        if len(givens) < len(items) and not ids_hold:
            return
        for place, (index, given) in enumerate(givens):
            item = by_id.get(type_of(given, "id")) if ids_hold else None
            if item is None and place < len(items) and (len(givens) == len(items) or not ids_hold):
                item = items[place]
            self._settle(item or _Item(index, type_of(given), "", is_done=True), given)

    def _settle(self, item: _Item, given: Json) -> None:
        if item.type in _SINGLE:
            self._name(item, given)
        values = self._values(given)
        for kind in dict.fromkeys(slot[0] for slot in values):
            texts = {slot: text for slot, text in values.items() if slot[0] == kind and text}
            parts = {slot: part for slot, part in item.parts.items() if slot[0] == kind}
            so_far = "".join(map(self.out.value, parts.values()))
            if not texts or "".join(texts.values()) == so_far:
                continue
            if so_far and kind != "reasoning" and not parts.keys() <= texts.keys():
                # The snapshot divides the value differently, so it replaces all the parts.
                first, *others = parts.values()
                self.out.drop(others)
                self.out.snapshot(first, "".join(texts.values()))
                continue
            for slot, text in texts.items():
                self.out.snapshot(self._part(item, slot), text)
        if item.type == "message":
            for part in item.parts.values():
                part.form = type_of(given, "phase")
        if item.type == "reasoning":
            self._sign(item, type_of(given, "encrypted_content"))

    def _sign(self, item: _Item, signature: str) -> None:
        """The final `output` encrypts the reasoning again. The done item's signature stands."""
        if signature and not any(part.signature for part in item.parts.values()):
            last_slot = next(reversed(item.parts), _FIRST_SUMMARY)
            self._part(item, last_slot).signature = signature

    def _values(self, given: Json) -> dict[Slot, str]:
        if type_of(given) in _SINGLE:
            kind, key = _SINGLE[type_of(given)]
            # A computer call may have several actions.
            return {(kind, "", 0): as_text(given.get("actions") or given.get(key))}
        values: dict[Slot, str] = {}
        if type_of(given) in ("message", "reasoning"):
            for key in ("content", "summary"):
                for index, part in enumerate(self.objects(given, key)):
                    if type_of(part) in _CONTENT:
                        kind, text_key = _CONTENT[type_of(part)]
                        kind = "reasoning" if type_of(given) == "reasoning" else kind
                        values[kind, f"{key}_index", index] = self.string(part, text_key)
        return values

    def _name(self, item: _Item, given: Json) -> None:
        part = self._part(item, (_SINGLE[item.type][0], "", 0))
        part.id = self.string(given, "call_id") or part.id
        if item.type == "mcp_call":
            part.id = part.id or item.id or None
        part.name = self.string(given, "name") or part.name
        if part.kind == "builtin-call":
            part.name = item.type.removesuffix("_call")

    def _item(self, value: Json, item_type: str) -> _Item:
        index, id = self.integer(value, "output_index"), self.string(value, "item_id")
        item = self._find(index, id)
        if item is None:
            item = self._open_item(item_type, id, "", index)
        elif item.type != item_type:
            item = self._redirect(item, item_type, id, index)
        if item is None:
            # A resumed stream starts in the middle.
            if self._created:
                self.out.note(Anomaly.PART_NOT_OPEN, "an event is for an item that was never added")
            item = self._add(index, item_type, id)
        if item.type == item_type:
            self._check_id(item, id)
        return item

    def _redirect(self, item: _Item, item_type: str, id: str, index: int | None) -> _Item | None:
        """For an event that is addressed to `item`, which is of another type."""
        note_misplaced(self.out, _KINDS.get(item_type, item_type), item.type)
        if right := self._open_item(item_type, "", "", None):
            return right
        is_new_call = item_type in _SINGLE and id and id != item.id
        return self._add(index, item_type, id) if is_new_call else item

    def _open_item(self, item_type: str, id: str, call_id: str, index: int | None) -> _Item | None:
        """For an event that its index does not place: the open item of its id, or else its type."""
        item = self._by_id.get(id) or self._by_id.get(call_id)
        if item is None and index is None:
            item = next((each for each in reversed(self._added) if each.type == item_type), None)
        return item if item and item.type == item_type and not item.is_done else None

    def _find(self, index: int | None, id: str) -> _Item | None:
        known = self._by_id.get(id)
        if index is None:
            self.out.note(Anomaly.INDEX_MISSING, "an event of an item has no `output_index`")
            return known
        # The index decides, since ids may rotate or repeat. An item that is open under this very id
        # is the exception: some servers number their deltas wrongly.
        placed = self._items.get(index)
        is_misplaced = known and not known.is_done and placed and placed.id != id
        return known if is_misplaced else placed

    def _add(self, index: int | None, item_type: str, id: str) -> _Item:
        index = len(self._added) if index is None else index
        item = self._items[index] = _Item(index, item_type, id)
        self._added.append(item)
        self.out.has_other_output |= item_type not in ("message", "reasoning")
        if id:
            self._by_id[id] = item
        return item

    def _check_id(self, item: _Item, id: str) -> None:
        if id and item.id and id != item.id:
            detail = f"output item {item.index} changes its id"
            self.out.note(
                Anomaly.ITEM_ID_CHANGES, detail, (f"{quote(item.id, 28)} → {quote(id, 28)}",)
            )

    def _part(self, item: _Item, slot: Slot) -> StreamedPart:
        if slot not in item.parts:
            part = StreamedPart(slot[0], rank=item.index, awaits_close=not item.is_done)
            part.syntax = "free" if item.type == "custom_tool_call" else "json"
            item.parts[slot] = self.out.open(part)
        return item.parts[slot]


def _drafted(item: _Item) -> Json:
    texts = ["".join(item.pieces[place]) for place in sorted(item.pieces)]
    if not texts:
        return item.draft
    if item.type == "shell_call":
        return item.draft | {"commands": texts}
    return item.draft | {"diff": texts[0]}
