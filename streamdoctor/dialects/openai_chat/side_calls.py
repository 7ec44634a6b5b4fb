"""Its models, embeddings and moderation."""

from streamdoctor.dialects import estimates, nearest
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import named_in, objects_at, string_at
from streamdoctor.model.jsonio import Json

_CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)


def _model(path: str, body: Json) -> Json:
    id = named_in(path, "/models/(.+)") or nearest.MODEL
    return {"id": id, "object": "model", "created": 1767225600, "owned_by": "system"}


def _models(path: str, body: Json) -> Json:
    return {"object": "list", "data": [_model(path, body)]}


def _embeddings(path: str, body: Json) -> Json:
    model = string_at(body, "model") or nearest.MODEL
    usual_size = 3072 if model.endswith("-3-large") else 1536
    data = []
    for index, text in enumerate(estimates.inputs_in(body.get("input"))):
        vector = estimates.embedding(text, body.get("dimensions"), usual_size)
        entry: Json = {"object": "embedding", "index": index, "embedding": vector}
        if body.get("encoding_format") == "base64":
            entry["embedding"] = estimates.packed(vector)
        data.append(entry)
    count = estimates.token_count(body.get("input"))
    usage = {"prompt_tokens": count, "total_tokens": count}
    return {"object": "list", "data": data, "model": model, "usage": usage}


def _moderation(path: str, body: Json) -> Json:
    result = {
        "flagged": False,
        "categories": dict.fromkeys(_CATEGORIES, False),
        "category_scores": dict.fromkeys(_CATEGORIES, 0.0),
        "category_applied_input_types": {category: ["text"] for category in _CATEGORIES},
    }
    # A list of blocks is one input, and a list of strings is several.
    count = 1 if objects_at(body, "input") else len(estimates.inputs_in(body.get("input")))
    model = string_at(body, "model") or nearest.MODEL
    return {"id": "modr-1", "model": model, "results": [result] * count}


SIDE_CALLS = (
    SideCall("GET", "/models", _models),
    SideCall("GET", "/models/.+", _model),
    # With `/api` before it, the path is Ollama's.
    SideCall("POST", "(?<!/api)/embeddings", _embeddings),
    SideCall("POST", "/moderations", _moderation),
)
