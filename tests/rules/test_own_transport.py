import sys
from pathlib import Path

CHAT = Path(__file__).parents[2] / "samples/chat.jsonl"
PROGRAM = """
import asyncio, os, httpx

class Body(httpx.AsyncByteStream):
    def __init__(self, inner):
        self.inner = inner

    async def __aiter__(self):
        try:
            async for data in self.inner:
                yield data
        finally:
            self.is_over = True

    async def aclose(self):
        await self.inner.aclose()

class Transport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        response.stream = Body(response.stream)
        return response

async def main():
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    async with httpx.AsyncClient(transport=Transport()) as client:
        async with client.stream("POST", url, json={"stream": True}) as response:
            async for line in response.aiter_lines():
                if line == "data: [DONE]":
                    break

asyncio.run(main())
"""


def test_a_body_that_the_http_client_drops_and_closes_is_no_leak(cli, save):
    ran = cli("replay", CHAT, "--json", "--", sys.executable, save("app.py", PROGRAM))
    rules = {each["rule"] for each in ran.records("finding")}
    assert (ran.code, rules & {"iterator-unclosed", "cleanup-skipped"}) == (0, set())
