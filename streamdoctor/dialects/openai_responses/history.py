"""What OpenAI requires of the input items."""

from collections.abc import Iterator

from streamdoctor.dialects import models, signing
from streamdoctor.dialects.asking import string_at
from streamdoctor.dialects.openai_chat.history import HAS_MODEL
from streamdoctor.dialects.openai_responses.variants import is_stored
from streamdoctor.dialects.openai_responses.writer import AFTER_REASONING, BUILT_IN_FIELDS
from streamdoctor.dialects.requirements import GITHUB, Breach, Requirement, numbered, typed
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_CALL_IS_ANSWERED = Requirement(
    "no tool output was found for the call",
    f"{GITHUB}/router-for-me/CLIProxyAPI/issues/2368",
    topic="call",
)
_OUTPUT_HAS_CALL = Requirement(
    "no tool call was found for the output",
    f"{GITHUB}/continuedev/continue/issues/10092",
    topic="call",
)
_REASONING_IS_KEPT = Requirement(
    "the item came without its required reasoning item",
    f"{GITHUB}/mastra-ai/mastra/issues/8738",
    topic="answer",
)
_REASONING_IS_FOLLOWED = Requirement(
    "the reasoning item came without its required following item",
    f"{GITHUB}/pydantic/pydantic-ai/blob/4fda38988f/tests/models/cassettes/test_openai_responses"
    "/test_openai_responses_thinking_with_modified_history.yaml",
)
_REASONING_HAS_NO_STATUS = Requirement(
    "`status` is an unknown parameter of a reasoning item",
    f"{GITHUB}/openai/openai-python/issues/3008",
)
_CALL_IS_NOT_PARSED = Requirement(
    "`parsed_arguments` is an unknown parameter", f"{GITHUB}/openai/openai-python/pull/3146"
)
_REASONING_IS_INLINE = Requirement(
    "the item is not found, since items are not kept when `store` is false",
    f"{GITHUB}/openai/openai-agents-python/issues/919",
    status=404,
    topic="answer",
)
_PREVIOUS_IS_STORED = Requirement(
    "the previous response is not found",
    f"{GITHUB}/0xPlaygrounds/rig/blob/b75850e899/tests/cassettes/openai/error_identity_edge"
    "/nonexistent_previous_response_reference_carries_identity.yaml",
)
_ID_IS_UNIQUE = Requirement(
    "another item has the same id", f"{GITHUB}/continuedev/continue/issues/10723"
)
_ID_IS_THE_ITEMS = Requirement(
    "a call's `id` must begin with `fc`", f"{GITHUB}/oracle/wayflow/pull/100"
)
_ANSWER_IS_OUTPUT = Requirement(
    "the model's text must have the type `output_text`", f"{GITHUB}/jeremychone/rust-genai/pull/119"
)
_ARGUMENTS_ARE_TEXT = typed("the arguments must be text", "ResponseFunctionToolCallParam")
_HAS_SUMMARY = typed("a reasoning item must have a summary", "ResponseReasoningItemParam")
_CALLS = [f"{tool}_call" for tool in ("function", "custom_tool", *BUILT_IN_FIELDS)]
Items = list[tuple[int, Json]]


def breaches(ask: ModelRequest, body: Json) -> Iterator[Breach]:
    if not body:
        yield HAS_MODEL.broken_at("model")
    previous = string_at(body, "previous_response_id")
    if previous and not is_stored(previous):
        yield _PREVIOUS_IS_STORED.broken_at("previous_response_id")
    items, is_stateless = numbered(body, "input"), body.get("store") is False
    found = [*_of_each_item(items), *_of_reasoning(items, is_stateless), *_of_pairing(ask, items)]
    is_at_openai = models.maker_of(ask.model) in (None, "openai")
    yield from (breach if is_at_openai else breach.in_doubt() for breach in found)


def _of_each_item(items: Items) -> Iterator[Breach]:
    ids: set[str] = set()
    for at, item in items:
        if id := string_at(item, "id"):
            if id in ids and item.get("type") != "local_shell_call_output":
                yield _ID_IS_UNIQUE.broken_at("input", at, "id")
            ids.add(id)
        if item.get("type") == "function_call":
            if id and not id.startswith("fc"):
                yield _ID_IS_THE_ITEMS.broken_at("input", at, "id")
            if item.get("parsed_arguments") is not None:
                yield _CALL_IS_NOT_PARSED.broken_at("input", at, "parsed_arguments")
            if string_at(item, "arguments") is None:
                yield _ARGUMENTS_ARE_TEXT.broken_at("input", at, "arguments")
        for number, block in numbered(item, "content") if item.get("role") == "assistant" else ():
            if block.get("type") == "input_text":
                yield _ANSWER_IS_OUTPUT.broken_at("input", at, "content", number, "type")


def _of_reasoning(items: Items, is_stateless: bool) -> Iterator[Breach]:
    """An item that the provider knows by its id has to keep its neighbour."""
    for place, (at, item) in enumerate(items):
        id = string_at(item, "id") or ""
        before = items[place - 1][1] if place else {}
        if signing.states(id, AFTER_REASONING) and not (is_stateless or _is_reasoning(before)):
            yield _REASONING_IS_KEPT.broken_at("input", at, "id")
        if item.get("type") != "reasoning":
            continue
        if "status" in item:
            yield _REASONING_HAS_NO_STATUS.broken_at("input", at, "status")
        if not isinstance(item.get("summary"), list):
            yield _HAS_SUMMARY.broken_at("input", at, "summary")
        if id and is_stateless and not item.get("encrypted_content"):
            yield _REASONING_IS_INLINE.broken_at("input", at, "encrypted_content")
        after = items[place + 1][1] if place + 1 < len(items) else {}
        if id and not is_stateless and not _is_of_the_model(after):
            yield _REASONING_IS_FOLLOWED.broken_at("input", at)


def _is_reasoning(item: Json) -> bool:
    """It may be a reference."""
    return item.get("type") == "reasoning" or (string_at(item, "id") or "").startswith("rs_")


def _is_of_the_model(item: Json) -> bool:
    is_result = (string_at(item, "type") or "").endswith("_output")
    is_call = item.get("type") in _CALLS
    return is_call or (bool(item.get("id")) and not is_result and item.get("role") != "user")


def _of_pairing(ask: ModelRequest, items: Items) -> Iterator[Breach]:
    def ids_of(kinds: list[str]) -> dict[str | None, int]:
        of_kinds = ((at, item) for at, item in items if item.get("type") in kinds)
        return {string_at(item, "call_id") or string_at(item, "id"): at for at, item in of_kinds}

    calls, outputs = ids_of(_CALLS), ids_of([f"{kind}_output" for kind in _CALLS])
    for id, at in calls.items():
        if id not in outputs:
            yield _CALL_IS_ANSWERED.broken_at("input", at, "call_id")
    # The calls of a continued conversation may be among the items that the provider has kept.
    for id, at in () if ask.is_continued else outputs.items():
        if id not in calls:
            yield _OUTPUT_HAS_CALL.broken_at("input", at, "call_id")
