"""One question, asked through the framework that the argument names.

Each stream is closed in the way that its framework offers. The program has a limit on time and on
size, and no check of its own that the answer is whole.
"""

import asyncio
import contextlib
import os
import sys

QUESTION = "How do streams end?"
MESSAGES = [{"role": "user", "content": QUESTION}]


class Answer:
    text = ""

    def add(self, piece):
        self.text += piece or ""
        if len(self.text) > 1000:
            raise OverflowError


def with_openai():
    from openai import AsyncOpenAI

    create = AsyncOpenAI().chat.completions.create

    async def ask(answer):
        async with await create(model="gpt-4o", messages=MESSAGES, stream=True) as stream:
            async for chunk in stream:
                for choice in chunk.choices:
                    answer.add(choice.delta.content)

    return ask


def with_agent_framework():
    from agent_framework import Message
    from agent_framework.openai import OpenAIChatCompletionClient
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    trace.set_tracer_provider(TracerProvider())
    client = OpenAIChatCompletionClient(model="gpt-4o")

    async def ask(answer):
        async with client.get_response([Message("user", [QUESTION])], stream=True) as stream:
            async for update in stream:
                answer.add(update.text)

    return ask


def with_openai_agents():
    import agents
    from openai import AsyncOpenAI

    agents.set_trace_processors([])
    agent = agents.Agent("sample", model=agents.OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI()))

    async def ask(answer):
        run = agents.Runner.run_streamed(agent, QUESTION)
        async with contextlib.aclosing(run.stream_events()) as events:
            try:
                async for event in events:
                    data = getattr(event, "data", None)
                    if data and data.type == "response.output_text.delta":
                        answer.add(data.delta)
            finally:
                run.cancel()

    return ask


def with_pydantic_ai():
    from pydantic_ai import Agent

    agent = Agent("openai-chat:gpt-4o")

    async def ask(answer):
        async with agent.run_stream(QUESTION) as run:
            async for piece in run.stream_text(delta=True, debounce_by=None):
                answer.add(piece)

    return ask


def with_litellm():
    import litellm

    litellm.suppress_debug_info = True

    async def ask(answer):
        stream = await litellm.acompletion("openai/gpt-4o", MESSAGES, stream=True)
        async with contextlib.aclosing(stream):
            async for chunk in stream:
                for choice in chunk.choices:
                    answer.add(choice.delta.content)

    return ask


def with_xaibo():
    from xaibo.core.models.llm import LLMMessage
    from xaibo.primitives.modules.llm.openai import OpenAILLM

    model = OpenAILLM({"model": "gpt-4o", "base_url": os.environ["OPENAI_BASE_URL"]})

    async def ask(answer):
        stream = model.generate_stream([LLMMessage.user(QUESTION)])
        async with contextlib.aclosing(stream):
            async for piece in stream:
                answer.add(piece)

    return ask


async def main(framework):
    ask, answer = globals()["with_" + framework.replace("-", "_")](), Answer()
    try:
        await asyncio.wait_for(ask(answer), 8)
        print(answer.text)
    except Exception as error:
        print("raises", type(error).__name__)
    await asyncio.sleep(0.2)  # A real program lives on.


asyncio.run(main(sys.argv[1]))
