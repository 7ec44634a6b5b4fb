# pins: haystack-ai==3.4.1 openai==3.76.1
# title: Haystack
"""A Haystack agent on Chat Completions."""

from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


USAGE = {"stream_options": {"include_usage": True}}
agent = Agent(
    chat_generator=OpenAIChatGenerator(model="gpt-4o", generation_kwargs=USAGE),
    tools=[get_weather],
    streaming_callback=lambda chunk: None,
)
result = agent.run(messages=[ChatMessage.from_user("What is the weather in Oban?")])
replies = [message for message in result["messages"] if message.is_from("assistant")]
if any(reply.meta.get("finish_reason") not in ("stop", "tool_calls") for reply in replies):
    raise SystemExit("the answer is not whole")
print(replies[-1].text)
if usage := replies[-1].meta.get("usage"):
    print(f"{usage['prompt_tokens']} tokens in, {usage['completion_tokens']} out")
