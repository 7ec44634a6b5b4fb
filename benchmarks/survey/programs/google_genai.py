# pins: google-genai==3.12.0
"""Gemini's automatic function calling."""

from google import genai


def get_weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


finish = None
with genai.Client() as client:
    for chunk in client.models.generate_content_stream(
        model="gemini-2.5-flash", contents="What is the weather?", config={"tools": [get_weather]}
    ):
        print(chunk.text or "", end="")
        for candidate in chunk.candidates or []:
            finish = candidate.finish_reason
if finish != "STOP":
    raise SystemExit("the answer is not whole")
