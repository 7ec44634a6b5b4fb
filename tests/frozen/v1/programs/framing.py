"""Knows only one way to end a line."""

import httpx
from chat import BODY, URL, text_of

lines = httpx.post(URL, json=BODY).text.split("\n")
print("".join(text_of(line) for line in lines if not line.endswith("\r")))
