# pins: pydantic-ai-slim[openai]==2.82.0 openai==3.76.1
# title: Pydantic AI
"""A Pydantic AI agent on Chat Completions, with the setting that requires a finish reason."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    model = OpenAIChatModel(
        "gpt-4o", profile={"openai_chat_streaming_requires_finish_reason": True}
    )
    agent = Agent(model, tools=[get_weather])
    async with agent.run_stream_events("What is the weather in Oban?") as events:
        *_, last = [event async for event in events]
    for message in last.result.all_messages():
        if message.kind == "response" and message.finish_reason not in ("stop", "tool_call"):
            raise SystemExit("the answer is not whole")
    print(last.result.output)
    usage = last.result.response.usage
    print(f"{usage.input_tokens} tokens in, {usage.output_tokens} out")


asyncio.run(main())
