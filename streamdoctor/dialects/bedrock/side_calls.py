"""Its token counts, and the embeddings of Titan and Cohere."""

from streamdoctor.dialects import estimates
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.cohere.side_calls import embeddings
from streamdoctor.model.jsonio import Json


def _count(path: str, body: Json) -> Json:
    return {"inputTokens": estimates.token_count(body)}


def _titan_embedding(path: str, body: Json) -> Json:
    text = body.get("inputText")
    vector = estimates.embedding(text, body.get("dimensions"), 1536 if "-v1" in path else 1024)
    return {"embedding": vector, "inputTextTokenCount": estimates.token_count(text)}


SIDE_CALLS = (
    SideCall("POST", "/model/.+/count-tokens", _count),
    SideCall("POST", "titan-embed[^/]*/invoke", _titan_embedding),
    SideCall("POST", r"cohere\.embed[^/]*/invoke", embeddings),
)
