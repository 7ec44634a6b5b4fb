"""A target that does not close its response when it is closed."""

import httpx
from chat import BODY, URL

client = httpx.AsyncClient()


async def lines():
    response = await client.send(client.build_request("POST", URL, json=BODY), stream=True)
    async for line in response.aiter_lines():
        yield line
