"""/api/generate, whose lines have their text at the top and no message."""

from dataclasses import replace

from streamdoctor.dialects.asking import object_at
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    if ask.path.endswith("/api/generate"):
        return replace(dialect, rewrite=_as_generation)
    return dialect


def _as_generation(line: Json) -> Json:
    if "message" not in line:
        return line
    message = object_at(line, "message")
    generation = {key: value for key, value in line.items() if key != "message"}
    generation["response"] = message.get("content", "")
    if "thinking" in message:
        generation["thinking"] = message["thinking"]
    if line.get("done"):
        # The tokens of the conversation, which a client may send back to go on with it.
        generation["context"] = [1, 2, 3]
    return generation
