"""Its token count, and the start of a conversation that the provider keeps."""

from streamdoctor.dialects import estimates
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import object_at
from streamdoctor.model.jsonio import Json


def _count(path: str, body: Json) -> Json:
    return {"object": "response.input_tokens", "input_tokens": estimates.token_count(body)}


def _conversation(path: str, body: Json) -> Json:
    metadata = object_at(body, "metadata")
    return {
        "id": "conv_1",
        "object": "conversation",
        "created_at": 1767225600,
        "metadata": metadata,
    }


SIDE_CALLS = (
    SideCall("POST", "/responses/input_tokens", _count),
    SideCall("POST", "/conversations", _conversation),
)
