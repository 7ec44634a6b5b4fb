"""An agent that looks up the weather. It has a bug, which docs/tutorial.md finds and mends."""

import json
import os
from urllib.request import Request, urlopen

BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
HEADERS = {
    "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
    "Content-Type": "application/json",
}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]


def get_weather(city):
    return f"It is raining in {city}."


def read_deltas(response):
    for line in response:
        if line.startswith(b"data:"):
            data = line.removeprefix(b"data:").strip()
            if data == b"[DONE]":
                return
            chunk = json.loads(data)
            if chunk.get("error"):
                raise RuntimeError(chunk["error"])
            for choice in chunk.get("choices") or []:
                yield choice.get("delta") or {}
    raise ConnectionError("the stream ended early")


def ask(messages):
    body = {"model": "gpt-4o", "messages": messages, "tools": TOOLS, "stream": True}
    request = Request(f"{BASE_URL}/chat/completions", json.dumps(body).encode(), HEADERS)
    text, calls = "", {}
    with urlopen(request, timeout=5) as response:
        for delta in read_deltas(response):
            text += delta.get("content") or ""
            for position, fragment in enumerate(delta.get("tool_calls") or []):
                call = calls.setdefault(position, {"type": "function", "function": {}})
                add_fragment(call, fragment)
    return text, list(calls.values())


def add_fragment(call, fragment):
    function, piece = call["function"], fragment.get("function") or {}
    call["id"] = call.get("id") or fragment.get("id")
    function["name"] = function.get("name") or piece.get("name")
    function["arguments"] = function.get("arguments", "") + (piece.get("arguments") or "")


def run_tool(call):
    try:
        return get_weather(**json.loads(call["function"]["arguments"]))
    except (TypeError, ValueError) as error:
        return f"Bad arguments: {error}"


def main():
    messages = [{"role": "user", "content": "Is it drier in Oban or in Bergen?"}]
    text, calls = ask(messages)
    while calls:
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": run_tool(call)})
        text, calls = ask(messages)
    print(text)


if __name__ == "__main__":
    main()
