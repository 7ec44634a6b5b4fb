"""Drops a delta if the text so far starts with it."""

import httpx
from chat import BODY, URL, text_of

text = ""
for line in httpx.post(URL, json=BODY).iter_lines():
    if not text.startswith(text_of(line)):
        text += text_of(line)
print(text)
