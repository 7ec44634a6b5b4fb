"""Stops reading a runaway answer without closing it, and takes half an answer for a whole one."""

import asyncio

from openai import AsyncOpenAI

client = AsyncOpenAI(max_retries=0, timeout=2)
QUESTION = [{"role": "user", "content": "How do streams end?"}]


async def answer() -> str:
    text = ""
    stream = await client.chat.completions.create(model="gpt-4o", messages=QUESTION, stream=True)
    async for chunk in stream:
        for choice in chunk.choices:
            text += choice.delta.content or ""
        if len(text) > 1000:
            break
    return text


print(asyncio.run(answer()))
