"""Its models, token counts and embeddings."""

from streamdoctor.dialects import estimates, nearest
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import named_in, objects_at, value_at
from streamdoctor.model.jsonio import Json

_USUAL_SIZE = 3072


def _model(path: str, body: Json) -> Json:
    name = named_in(path, "/models/(.+)") or nearest.MODEL
    return {
        "name": f"models/{name}",
        "version": "001",
        "displayName": name,
        "inputTokenLimit": estimates.CONTEXT_TOKENS,
        "outputTokenLimit": estimates.CONTEXT_TOKENS // 2,
        "supportedGenerationMethods": ["generateContent", "countTokens", "embedContent"],
    }


def _models(path: str, body: Json) -> Json:
    return {"models": [_model(path, body)]}


def _count(path: str, body: Json) -> Json:
    return {"totalTokens": estimates.token_count(body)}


def _embedding(path: str, body: Json) -> Json:
    size = body.get("outputDimensionality")
    return {"embedding": {"values": estimates.embedding(body.get("content"), size, _USUAL_SIZE)}}


def _embeddings(path: str, body: Json) -> Json:
    requests = objects_at(body, "requests")
    return {"embeddings": [_embedding(path, each)["embedding"] for each in requests]}


def _vertex_embeddings(path: str, body: Json) -> Json:
    size = value_at(body, "parameters", "outputDimensionality")
    predictions = []
    for instance in objects_at(body, "instances"):
        values = estimates.embedding(instance.get("content"), size, _USUAL_SIZE)
        statistics = {"truncated": False, "token_count": estimates.token_count(instance)}
        predictions.append({"embeddings": {"values": values, "statistics": statistics}})
    return {"predictions": predictions}


SIDE_CALLS = (
    SideCall("GET", "/models", _models),
    SideCall("GET", "/models/.+", _model),
    SideCall("POST", ":countTokens", _count),
    SideCall("POST", ":embedContent", _embedding),
    SideCall("POST", ":batchEmbedContents", _embeddings),
    SideCall("POST", "embedding[^/]*:predict", _vertex_embeddings),
)
