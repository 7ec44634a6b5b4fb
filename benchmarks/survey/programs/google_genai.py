# pins: google-genai==3.12.0
"""Gemini's automatic function calling."""

from google import genai


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


with genai.Client() as client:
    for chunk in client.models.generate_content_stream(
        model="gemini-2.5-flash", contents="What is the weather?", config={"tools": [weather]}
    ):
        print(chunk.text or "", end="")
