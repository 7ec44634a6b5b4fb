"""Its version, models and embeddings. Every model is there, and can do everything."""

from streamdoctor.dialects import estimates, nearest
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import string_at
from streamdoctor.model.jsonio import Json

_MODIFIED = "2026-01-01T00:00:00Z"
_USUAL_SIZE = 768
_DETAILS = {
    "parent_model": "",
    "format": "gguf",
    "family": "llama",
    "families": ["llama"],
    "parameter_size": "8.0B",
    "quantization_level": "Q4_K_M",
}


def _version(path: str, body: Json) -> Json:
    return {"version": "0.12.0"}


def _models(path: str, body: Json) -> Json:
    name = f"{nearest.MODEL}:latest"
    file = {"modified_at": _MODIFIED, "size": 2**32, "digest": "0" * 64}
    return {"models": [{"name": name, "model": name, **file, "details": _DETAILS}]}


def _model(path: str, body: Json) -> Json:
    return {
        "modelfile": "",
        "parameters": "",
        # Some clients look for `.Tools` in it to learn whether the model can call any.
        "template": "{{ .System }}{{ .Tools }}{{ .Prompt }}",
        "details": _DETAILS,
        "model_info": {
            "general.architecture": "llama",
            "llama.context_length": estimates.CONTEXT_TOKENS,
            "llama.embedding_length": _USUAL_SIZE,
        },
        "capabilities": ["completion", "tools", "thinking", "vision"],
        "modified_at": _MODIFIED,
    }


def _pulled(path: str, body: Json) -> Json:
    return {"status": "success"}


def _embeddings(path: str, body: Json) -> Json:
    texts = estimates.inputs_in(body.get("input"))
    size = body.get("dimensions")
    return {
        "model": string_at(body, "model") or nearest.MODEL,
        "embeddings": [estimates.embedding(text, size, _USUAL_SIZE) for text in texts],
        "prompt_eval_count": estimates.token_count(texts),
    }


def _legacy_embedding(path: str, body: Json) -> Json:
    return {"embedding": estimates.embedding(body.get("prompt"), None, _USUAL_SIZE)}


SIDE_CALLS = (
    SideCall("GET", "/api/version", _version),
    SideCall("GET", "/api/(tags|ps)", _models),
    SideCall("POST", "/api/show", _model),
    SideCall("POST", "/api/pull", _pulled),
    SideCall("POST", "/api/embed", _embeddings),
    SideCall("POST", "/api/embeddings", _legacy_embedding),
)
