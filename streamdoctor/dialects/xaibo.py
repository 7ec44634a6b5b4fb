"""An event log's call, yields and result. Yields of text are the stream's text."""

import re

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.reader import Reader, as_text, type_of
from streamdoctor.model.jsonio import Json

_EXCEPTION = re.compile(r"^([A-Za-z_][\w.]*)(?:: (.*))?$", re.MULTILINE)


class XaiboReader(Reader):
    def read(self, name: str, value: Json) -> None:
        result = value.get("result")
        match type_of(value, "event_type"):
            case "call":
                self.out.start()
            case "yield":
                self.append_to_only("text", _text_of(result))
            case "result" if not (isinstance(result, dict) and result.get("closed_early")):
                self.out.end()
            case "exception":
                # A traceback ends with the exception's name and its message.
                text = as_text(value.get("exception"))
                code, message = (_EXCEPTION.findall(text) or [("", text)])[-1]
                self.out.fail({"code": code, "message": message or "the call raised"})


def _text_of(chunk: object) -> str:
    """The text of a yield: a string, or a chunk object of the OpenAI or Anthropic SDK."""
    match chunk:
        case str(text):
            return text
        case {"choices": [{"delta": {"content": str(text)}}, *_]}:
            return text
        case {"type": "response.output_text.delta", "delta": str(text)}:
            return text
        case {"type": "content_block_delta", "delta": {"text": str(text)}}:
            return text
    return ""


DIALECT = Dialect(
    name="xaibo",
    terminal="a result",
    framing="ndjson",
    is_on_wire=False,
    reader=XaiboReader,
)
