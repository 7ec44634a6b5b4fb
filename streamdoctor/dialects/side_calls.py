"""Plain replies to the calls that a program makes on the way to its stream."""

from streamdoctor.model.jsonio import Json


def side_reply(method: str, path: str, body: Json) -> Json | None:
    """None if the path is not one of those."""
    if method == "GET" and path.endswith("/models"):
        return {"object": "list", "data": [{"id": "model", "object": "model"}]}
    return None
