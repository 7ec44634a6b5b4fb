"""Its token count, its compaction, and the start of a conversation that the provider keeps."""

from streamdoctor.dialects import estimates
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import object_at
from streamdoctor.dialects.openai_responses.writer import usage_object
from streamdoctor.model.answer import Tokens
from streamdoctor.model.jsonio import Json


def _count(path: str, body: Json) -> Json:
    return {"object": "response.input_tokens", "input_tokens": estimates.token_count(body)}


def _compaction(path: str, body: Json) -> Json:
    count = estimates.token_count(body)
    return {
        "id": "resp_compacted",
        "object": "response.compaction",
        "created_at": 1767225600,
        "output": [{"id": "cmp_1", "type": "compaction", "encrypted_content": "Y29tcGFjdGVk"}],
        "usage": usage_object(Tokens(count, 1)),
    }


def _conversation(path: str, body: Json) -> Json | None:
    if "inputs" in body:
        return None  # Mistral's API of the same name asks for an answer.
    metadata = object_at(body, "metadata")
    return {
        "id": "conv_1",
        "object": "conversation",
        "created_at": 1767225600,
        "metadata": metadata,
    }


SIDE_CALLS = (
    SideCall("POST", "/responses/input_tokens", _count),
    SideCall("POST", "/responses/compact", _compaction),
    SideCall("POST", "/conversations", _conversation),
)
