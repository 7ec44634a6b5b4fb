# pins: llama-index-core==0.14.26 llama-index-llms-openai==0.9.1 openai==3.76.1
# title: LlamaIndex
"""A LlamaIndex agent on Chat Completions."""

import asyncio

from llama_index.core.agent.workflow import AgentOutput, AgentStream, FunctionAgent
from llama_index.llms.openai import OpenAI


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"Sunny in {city}"


async def main():
    agent = FunctionAgent(tools=[get_weather], llm=OpenAI(model="gpt-4o"))
    handler = agent.run(user_msg="What is the weather in Oban?")
    finish = None
    async for event in handler.stream_events():
        if isinstance(event, AgentStream):
            print(event.delta, end="")
            for choice in (event.raw or {}).get("choices", []):
                finish = choice["finish_reason"] or finish
        elif isinstance(event, AgentOutput):
            if finish not in ("stop", "tool_calls"):
                await handler.cancel_run()
                raise SystemExit("the answer is not whole")
            finish = None
    await handler


asyncio.run(main())
