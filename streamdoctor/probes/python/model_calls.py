"""Telling a call to a model's API from any other, when its host could be anybody's.

The paths are narrower than the dialects' own, since many other APIs have a `/messages`.
"""

import re

_GEMINI_MODEL = r".*/(models|tunedModels|endpoints)/[^/]+"
_POSTED = (
    r".*/(chat|v1/agents|v1/fim)/completions",
    r".*/(v1|openai|deployments/[^/]+)/(completions|embeddings)",
    r"(.*/(v\d+|openai|codex|deployments/[^/]+))?/responses(/input_tokens|/compact)?",
    r".*/v1/(messages(/count_tokens)?|moderations)",
    r"(/openai)?/v1/conversations",
    rf"{_GEMINI_MODEL}:((streamG|g)enerateContent|(streamR|r)awPredict|countTokens)",
    rf"{_GEMINI_MODEL}:(embedContent|batchEmbedContents)",
    r".*/models/[^/]*embedding[^/]*:predict",
    r"/v1beta/interactions",
    r"/model/.+/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)",
    r"/v[12]/(chat|embed|rerank)",
    r"/api/(chat|generate)",
)
_STORED_RESPONSE = r".*/responses/resp_[^/]+(/cancel|/input_items)?"
# For a method and a path with a space between. Node's probe reads it too, so it keeps to the
# syntax that both languages have.
MODEL_CALL = f"^(POST ({'|'.join(_POSTED)})|(GET|POST|DELETE) {_STORED_RESPONSE})$"


def is_model_call(method: str, path: str) -> bool:
    return bool(re.match(MODEL_CALL, f"{method.upper()} {path}"))
