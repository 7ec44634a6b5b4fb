"""Its models, tokens, embeddings and ranking."""

from streamdoctor.dialects import estimates, nearest
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import list_at, named_in, string_at
from streamdoctor.model.jsonio import Json


def embeddings(path: str, body: Json) -> Json:
    texts = list_at(body, "texts") or list_at(body, "inputs")
    vectors = [estimates.embedding(text, body.get("output_dimension"), 1024) for text in texts]
    reply = {
        "id": "embed_1",
        "texts": list_at(body, "texts"),
        "meta": {"billed_units": {"input_tokens": estimates.token_count(texts)}},
    }
    if not body.get("embedding_types") and not path.endswith("/v2/embed"):
        return reply | {"response_type": "embeddings_floats", "embeddings": vectors}
    by_type: Json = {"float": vectors}
    if "base64" in list_at(body, "embedding_types"):
        by_type["base64"] = [estimates.packed(vector) for vector in vectors]
    return reply | {"response_type": "embeddings_by_type", "embeddings": by_type}


def _model(path: str, body: Json) -> Json:
    name = named_in(path, "/models/(.+)") or nearest.MODEL
    return {"name": name, "endpoints": ["chat"], "context_length": estimates.CONTEXT_TOKENS}


def _models(path: str, body: Json) -> Json:
    return {"models": [_model(path, body)]}


def _tokens(path: str, body: Json) -> Json:
    words = (string_at(body, "text") or "").split()
    return {"tokens": list(range(len(words))), "token_strings": words}


def _ranking(path: str, body: Json) -> Json:
    """The documents keep their order."""
    count = len(list_at(body, "documents"))
    if type(body.get("top_n")) is int:
        count = min(count, body["top_n"])
    results = [{"index": at, "relevance_score": 1 / (at + 1)} for at in range(count)]
    return {"id": "rerank_1", "results": results}


SIDE_CALLS = (
    SideCall("GET", "/v1/models", _models),
    SideCall("GET", "/v1/models/.+", _model),
    SideCall("POST", "/v1/tokenize", _tokens),
    SideCall("POST", "/v[12]/embed", embeddings),
    SideCall("POST", "/v[12]/rerank", _ranking),
)
