"""Its models and token counts."""

from streamdoctor.dialects import estimates, nearest
from streamdoctor.dialects.api import SideCall
from streamdoctor.dialects.asking import named_in
from streamdoctor.model.jsonio import Json


def _model(path: str, body: Json) -> Json:
    id = named_in(path, "/models/(.+)") or nearest.MODEL
    dates = {"created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}
    return {"id": id, "type": "model", "display_name": id, **dates}


def _models(path: str, body: Json) -> Json:
    model = _model(path, body)
    return {"data": [model], "has_more": False, "first_id": model["id"], "last_id": model["id"]}


def _count(path: str, body: Json) -> Json:
    return {"input_tokens": estimates.token_count(body)}


SIDE_CALLS = (
    SideCall("GET", "/models", _models),
    SideCall("GET", "/models/.+", _model),
    SideCall("POST", "/messages/count_tokens|/count-tokens:rawPredict", _count),
)
