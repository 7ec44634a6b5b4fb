"""Reads the answer, and never exits."""

import threading

import httpx
from chat import BODY, URL

httpx.post(URL, json=BODY)
threading.Event().wait()
