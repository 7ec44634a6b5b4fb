"""Takes every chunk to have content."""

import json

import httpx
from chat import BODY, URL

with httpx.stream("POST", URL, json=BODY) as response:
    for line in filter(None, response.iter_lines()):
        print(json.loads(line[5:])["choices"][0]["delta"]["content"])
