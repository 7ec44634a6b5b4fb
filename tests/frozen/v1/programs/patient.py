"""Waits for the next chunk for ever."""

import httpx
from chat import BODY, URL

httpx.post(URL, json=BODY, timeout=None)
