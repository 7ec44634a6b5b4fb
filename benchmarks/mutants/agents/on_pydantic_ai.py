"""An agent on pydantic-ai, over chat, which prints each answer in full."""

import asyncio
import json

from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent

agent = Agent("openai-chat:gpt-4o", model_settings={"timeout": 5})
streamed = {"text": "", "thinking": ""}


@agent.tool_plain
def weather(city: str) -> str:
    return f"Sunny in {city}"


async def read(context, events):
    async for event in events:
        if isinstance(event, PartStartEvent) and event.part.part_kind in streamed:
            streamed[event.part.part_kind] += event.part.content
        elif isinstance(event, PartDeltaEvent) and event.delta.part_delta_kind in streamed:
            streamed[event.delta.part_delta_kind] += event.delta.content_delta or ""


async def main():
    history = []
    for question in ("Weather in two cities?", "Thank you."):
        streamed.update(text="", thinking="")
        result = await agent.run(question, message_history=history, event_stream_handler=read)
        history, reply = result.all_messages(), result.response
        if not reply.finish_reason:
            raise SystemExit("the answer is not whole")
        print(streamed["thinking"], streamed["text"], sep="\n")
        counts = {
            "input_tokens": reply.usage.input_tokens,
            "output_tokens": reply.usage.output_tokens,
        }
        shown = {
            "id": reply.provider_response_id,
            "text": result.output,
            "reasoning": reply.thinking,
            "finish_reason": reply.finish_reason,
            "usage": counts,
        }
        print(json.dumps(shown))


asyncio.run(main())
