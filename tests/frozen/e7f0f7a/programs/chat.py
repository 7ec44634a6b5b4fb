"""What the programs here share: where to ask, and how to read one line of the answer."""

import json
import os

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
BODY = {"model": "demo-model", "stream": True}


def text_of(line):
    if not line.startswith("data") or "{" not in line:
        return ""
    choices = json.loads(line[5:]).get("choices") or []
    return "".join(choice["delta"].get("content") or "" for choice in choices)
