# pins: haystack-ai==3.4.1 openai==3.76.1
"""A Haystack agent on Chat Completions, with the library's own streaming callback."""

from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.generators.utils import print_streaming_chunk
from haystack.dataclasses import ChatMessage
from haystack.tools import tool


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


agent = Agent(
    chat_generator=OpenAIChatGenerator(model="gpt-4o"),
    tools=[get_weather],
    streaming_callback=print_streaming_chunk,
)
agent.run(messages=[ChatMessage.from_user("What is the weather in Oban?")])
