"""Telling a call to a model's API from any other, when its host could be anybody's.

The paths are narrower than the dialects' own, since many other APIs have a `/messages`.
"""

import re

_PATHS = (
    r".*/chat/completions",
    r".*/(v1|openai|deployments/[^/]+)/(completions|responses|embeddings)",
    r".*/v1/messages(/count_tokens)?",
    r".*/models/[^/]+:((streamG|g)enerateContent|(streamR|r)awPredict|embedContent|countTokens)",
    r"/v1beta/interactions",
    r"/model/.+/(invoke|invoke-with-response-stream|converse|converse-stream)",
    r"/v[12]/chat",
    r"/api/(chat|generate)",
)
# Node's probe reads this too, so it keeps to the syntax that both languages have.
MODEL_PATH = f"^({'|'.join(_PATHS)})$"


def is_model_call(method: str, path: str) -> bool:
    return method.upper() == "POST" and bool(re.match(MODEL_PATH, path))
