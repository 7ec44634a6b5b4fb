"""leaky_app.py, mended: the stream is closed on every way out, and must say that it finished."""

import asyncio

from openai import AsyncOpenAI

client = AsyncOpenAI(max_retries=0, timeout=2)
QUESTION = [{"role": "user", "content": "How do streams end?"}]


async def answer() -> str:
    text, finish = "", None
    stream = await client.chat.completions.create(model="gpt-4o", messages=QUESTION, stream=True)
    async with stream:
        async for chunk in stream:
            for choice in chunk.choices:
                text += choice.delta.content or ""
                finish = choice.finish_reason or finish
            if len(text) > 1000:
                break
    if finish != "stop":
        raise RuntimeError("the answer is not whole")
    return text


print(asyncio.run(answer()))
