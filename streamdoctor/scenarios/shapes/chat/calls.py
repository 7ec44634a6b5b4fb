"""How calls are spread over chunks, and how their entries say which call they belong to."""

from dataclasses import replace
from itertools import zip_longest

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import CHAT, chat_shape
from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence
from streamdoctor.scenarios.shapes.steps import WireEvents, with_each

_REFERENCE = "https://platform.openai.com/docs/api-reference/chat-streaming"


def _whole(events: WireEvents) -> list[Json]:
    """One entry for each call, with all its arguments."""
    whole = []
    for call in editing.calls(events):
        arguments = "".join(entry["function"].get("arguments") or "" for entry in call)
        whole.append(call[0] | {"function": call[0]["function"] | {"arguments": arguments}})
    return whole


@chat_shape(
    Evidence("servers that stream calls in parallel", f"{GITHUB}/QwenLM/Qwen-Agent/pull/943"),
    "two-calls",
)
def interleaved(events: WireEvents) -> WireEvents:
    """The fragments of two calls alternate, and only the index tells them apart."""
    rounds = zip_longest(*editing.calls(events))
    return editing.with_calls(events, [[entry] for each in rounds for entry in each if entry])


@chat_shape(vendors.OLLAMA, "calls")
def whole_calls(events: WireEvents) -> WireEvents:
    """Each call comes in one chunk, with its id, its name and all its arguments."""
    return editing.with_calls(events, [[call] for call in _whole(events)])


@chat_shape(vendors.MISTRAL, "two-calls")
def calls_in_one_chunk(events: WireEvents) -> WireEvents:
    """One chunk holds every call, whole."""
    return editing.with_calls(events, [_whole(events)])


@chat_shape(
    Evidence("vLLM with speculative decoding", f"{GITHUB}/openai/openai-python/issues/3201"),
    "calls",
)
def fragments_in_one_chunk(events: WireEvents) -> WireEvents:
    """One chunk holds several entries of the same call."""
    groups = [group for call in editing.calls(events) for group in (call[:2], call[2:])]
    return editing.with_calls(events, groups)


def _with_line_break(answer: Answer) -> Answer:
    return replace(answer, parts=(*answer.parts, Part("text", "\n")))


@chat_shape(
    Evidence(
        "servers that parse calls out of the model's text",
        f"{GITHUB}/sgl-project/sglang/pull/37408",
    ),
    "calls",
    edit_answer=_with_line_break,
)
def text_between_fragments(events: WireEvents) -> WireEvents:
    """A line break comes as text in the middle of a call's arguments."""
    editing.deltas(events)[0]["content"] = None
    text = events.pop(editing.places_of(events, "content")[-1])
    places = editing.places_of(events, "tool_calls")
    middle = len(editing.calls(events)[0]) // 2
    events.insert(places[middle], text)
    return events


@chat_shape(Evidence("vLLM", f"{GITHUB}/vllm-project/vllm/issues/48318"), "text-beside-calls")
def text_in_call_chunk(events: WireEvents) -> WireEvents:
    """One delta holds both the end of the text and the start of a call."""
    text = events.pop(editing.places_of(events, "content")[-1])
    first_call = events[editing.places_of(events, "tool_calls")[0]]
    editing.deltas([first_call])[0]["content"] = editing.deltas([text])[0]["content"]
    return events


def _with_uncut_text(answer: Answer) -> Answer:
    return with_each(answer, "text", lambda text: replace(text, cuts=()))


text_with_call = replace(
    text_in_call_chunk,
    name="text-with-call",
    doc="All the text comes in the delta that starts the first call.",
    edit_answer=_with_uncut_text,
)


@chat_shape(Evidence("OpenAI and others", f"{GITHUB}/ollama/ollama/pull/7963", CHAT), "calls")
def stop_with_calls(events: WireEvents) -> WireEvents:
    """The finish reason is `stop`, though the answer has calls."""
    choice = editing.finishing(events)
    if choice["finish_reason"] == "tool_calls":
        choice["finish_reason"] = "stop"
    return events


@chat_shape(Evidence("ChatMock", f"{GITHUB}/RayBytes/ChatMock/pull/114"), "calls")
def finish_after_each_call(events: WireEvents) -> WireEvents:
    """The finish reason `tool_calls` follows each call, and `stop` follows the last."""
    events = editing.with_calls(events, [[call] for call in _whole(events)])
    editing.finishing(events)["finish_reason"] = "stop"
    for at in reversed(editing.places_of(events, "tool_calls")):
        events.insert(at + 1, editing.saying(events, {}, "tool_calls"))
    return events


@chat_shape(vendors.WRITER, "calls")
def identity_null(events: WireEvents) -> WireEvents:
    """A call's later fragments have null for its id, type and name."""
    for entry in editing.fragments(events):
        entry.update(id=None, type=None)
        entry["function"]["name"] = None
    return events


@chat_shape(Evidence("Alibaba's DashScope", f"{GITHUB}/anomalyco/opencode/issues/37841"), "calls")
def identity_empty(events: WireEvents) -> WireEvents:
    """A call's later fragments have an empty string for its id and name."""
    for entry in editing.fragments(events):
        entry.update(id="", type="function")
        entry["function"]["name"] = ""
    return events


@chat_shape(vendors.NOVITA, "calls")
def identity_repeated(events: WireEvents) -> WireEvents:
    """Every fragment of a call repeats its id and name."""
    for head, *fragments in editing.calls(events):
        for entry in fragments:
            entry.update(id=head["id"], type="function")
            entry["function"]["name"] = head["function"]["name"]
    return events


@chat_shape(Evidence("some compatible servers", f"{GITHUB}/vercel/ai/pull/14737"), "calls")
def name_late(events: WireEvents) -> WireEvents:
    """A call opens with its id, and its name comes with the next fragment."""
    for head, *fragments in editing.calls(events):
        if fragments:
            fragments[0]["function"]["name"] = head["function"].pop("name")
    return events


@chat_shape(Evidence("some Gemini gateways", f"{GITHUB}/continuedev/continue/pull/5849"), "calls")
def name_in_fragments(events: WireEvents) -> WireEvents:
    """A call's name comes in two fragments, before its arguments."""
    groups = []
    for head, *fragments in editing.calls(events):
        name = head["function"].get("name") or ""
        half = len(name) // 2 + 1
        head["function"]["name"] = name[:half]
        rest = {"index": head.get("index"), "function": {"name": name[half:], "arguments": ""}}
        groups += [[entry] for entry in (head, rest, *fragments)]
    return editing.with_calls(events, groups)


@chat_shape(vendors.WRITER, "calls")
def arguments_null(events: WireEvents) -> WireEvents:
    """A call opens with null for its arguments, in place of an empty string."""
    for head in editing.heads(events):
        head["function"]["arguments"] = head["function"].get("arguments") or None
    return events


@chat_shape(Evidence("any server, as the API's types allow", _REFERENCE), "calls")
def arguments_absent(events: WireEvents) -> WireEvents:
    """A call opens with its name, and no `arguments` at all."""
    for head in editing.heads(events):
        if not head["function"].get("arguments"):
            head["function"].pop("arguments", None)
    return events


@chat_shape(vendors.DATABRICKS, "no-arguments", stage="edit_answer")
def arguments_empty(answer: Answer) -> Answer:
    """A call with no arguments has an empty string for them, and never `{}`."""
    return with_each(
        answer, "call", lambda call: replace(call, value="") if call.value == "{}" else call
    )


@chat_shape(vendors.ALIBABA, "calls")
def empty_last_fragment(events: WireEvents) -> WireEvents:
    """An empty fragment follows a call's arguments, which were already whole."""
    groups = []
    for call in editing.calls(events):
        empty = {"index": call[0].get("index"), "function": {"arguments": ""}}
        groups += [[entry] for entry in (*call, empty)]
    return editing.with_calls(events, groups)


@chat_shape(vendors.MISTRAL_CALLING, "calls")
def type_absent(events: WireEvents) -> WireEvents:
    """A call has no `type`."""
    for entry in editing.entries(events):
        entry.pop("type", None)
    return events


@chat_shape(vendors.MISTRAL_CALLING, "calls")
def index_absent(events: WireEvents) -> WireEvents:
    """Calls come whole and have no index, so only their ids tell them apart."""
    calls = _whole(events)
    for call in calls:
        call.pop("index", None)
    return editing.with_calls(events, [[call] for call in calls])


@chat_shape(
    Evidence("some compatible servers", f"{GITHUB}/huggingface/smolagents/issues/1569"), "two-calls"
)
def index_shared(events: WireEvents) -> WireEvents:
    """Calls come whole, with different ids, and all have index 0."""
    return editing.with_calls(events, [[call | {"index": 0}] for call in _whole(events)])


@chat_shape(Evidence("Bifrost", f"{GITHUB}/maximhq/bifrost/issues/1961"), "two-calls")
def index_shared_in_fragments(events: WireEvents) -> WireEvents:
    """Calls come in fragments that all have index 0, so only a new id starts the next call."""
    for entry in editing.entries(events):
        entry["index"] = 0
    return events


@chat_shape(
    Evidence("Copilot and other gateways to Claude", f"{GITHUB}/avante-corp/avante.nvim/pull/2794"),
    "calls",
)
def index_from_one(events: WireEvents) -> WireEvents:
    """The first call has index 1."""
    for entry in editing.entries(events):
        entry["index"] = entry.get("index", 0) + 1
    return events
