"""A web chat with a login, a job flow, known front ends, a WebSocket and a page.

Each argument plants a bug, or changes the page.
"""

import asyncio
import json
import os
import sys
from contextlib import aclosing, suppress

import aiohttp
from aiohttp import web

BUGS = set(sys.argv[1:])
PAGE = """<!doctype html>
<input placeholder="Search"><div id="log" style="white-space: pre-wrap"></div>
<div><textarea id="box" placeholder="Message"></textarea><button>Send</button></div>
<script>
const bugs = new Set(BUGS), box = document.getElementById("box");
async function ask() {
  const answer = log.appendChild(document.createElement("p"));
  const response = await fetch("/page/chat", { method: "POST", body: box.value });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "", text = "", isDone = false;
  try {
    for (let read; !(read = await reader.read()).done; ) {
      const lines = (rest + read.value).split("\\n");
      rest = bugs.has("parses-reads") ? "" : lines.pop();
      for (const event of lines.filter(Boolean).map((line) => JSON.parse(line))) {
        text += event.text ?? "";
        isDone ||= event.done;
        answer[bugs.has("inner-html") ? "innerHTML" : "textContent"] = text;
      }
    }
  } catch (error) {
    if (bugs.has("parses-reads")) throw error;
  }
  if (!isDone && !bugs.has("silent")) log.append("That did not work. Try again.");
}
document.querySelector("button").onclick = ask;
if (!bugs.has("button-only")) box.onkeydown = (key) => key.key === "Enter" && ask();
if (bugs.has("no-box")) document.body.textContent = "Please log in.";
</script>"""
QUESTION = {"required": ["turns"], "properties": {"turns": {"type": "array", "items": {}}}}
DOCUMENT = {
    "paths": {
        "/typed": {
            "put": {},
            "post": {
                "requestBody": {
                    "content": {"application/json": {"schema": {"$ref": "#/schemas/Question"}}}
                }
            },
        }
    },
    "schemas": {"Question": QUESTION},
}
routes, jobs, tasks, is_answering = web.RouteTableDef(), {}, [], False


async def events(messages):
    body, finish, text = {"model": "m", "stream": True, "messages": messages}, None, ""
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    async with aiohttp.ClientSession() as session, session.post(url, json=body) as response:
        async for line in response.content:
            for choice in json.loads(line[5:])["choices"] if line.startswith(b"data: {") else ():
                finish = choice["finish_reason"] or finish
                if piece := choice["delta"].get("content"):
                    text += piece
                    yield {"text": piece}
    if "forgets" not in BUGS:
        messages.append({"role": "assistant", "content": text})
    if finish or "swallows" in BUGS:
        yield {"done": True}
    elif "says-nothing" not in BUGS:
        yield {"error": True}


async def streamed(request, prompt, *, as_snapshots=False):
    response, so_far = web.StreamResponse(), ""
    await response.prepare(request)
    with suppress(ConnectionError):
        async with aclosing(events([{"role": "user", "content": prompt}])) as stream:
            async for event in stream:
                line = json.dumps(event)
                if as_snapshots:
                    so_far += event.get("text", "")
                    name = "generating" if "text" in event else next(iter(event))
                    line = f"event: {name}\ndata: {json.dumps([so_far, None])}\n"
                await response.write(f"{line}\n".encode())
    return response


@routes.post("/login")
async def log_in(request):
    if (await request.json())["password"] != "pw1":
        raise web.HTTPUnauthorized(text="wrong password")
    response = web.json_response({"data": {"token": "tok-0123456789abcdef"}})
    response.set_cookie("user", "ann", secure=True)
    return response


@routes.post("/jobs")
async def create_job(request):
    if (request.cookies.get("user"), request.headers.get("x-token", "")[:3]) != ("ann", "tok"):
        raise web.HTTPUnauthorized(text="log in first")
    jobs[job := f"job {len(jobs)}"] = (await request.json())["prompt"]
    return web.json_response({"id": job})


@routes.get("/jobs/{id}")
async def read_job(request):
    return await streamed(request, jobs[request.match_info["id"]], as_snapshots=True)


@routes.get("/openapi.json")
async def describe(request):
    return web.json_response(DOCUMENT)


@routes.post("/{front_end:typed|use-chat|ag-ui|unknown}")
async def answer_front_end(request):
    body = await request.json()
    try:
        prompt = {
            "typed": lambda: body["turns"][0],
            "use-chat": lambda: body["messages"][-1]["parts"][0]["text"],
            "ag-ui": lambda: body["threadId"] and body["messages"][-1]["content"],
            "unknown": lambda: body["ticket"],
        }[request.match_info["front_end"]]()
    except KeyError as error:
        raise web.HTTPUnprocessableEntity(text=f"the field {error} is required") from None
    return await streamed(request, prompt)


@routes.get("/ws")
async def talk(request):
    global is_answering
    socket, history = web.WebSocketResponse(), []
    await socket.prepare(request)
    async for message in socket:
        if is_answering or ("takes-json" in BUGS and not message.data.startswith("{")):
            await socket.send_json({"error": True})
            continue
        is_answering = True
        history.append({"role": "user", "content": message.data})
        answering = asyncio.create_task(send_answer(socket, history))
        tasks.append(answering)
    if "keeps-reading" not in BUGS and history:
        answering.cancel()
        is_answering &= "sticks" in BUGS
    return socket


async def send_answer(socket, history):
    global is_answering
    async with aclosing(events(history)) as stream:
        async for event in stream:
            with suppress(ConnectionError):
                await socket.send_json(event)
    is_answering = False


@routes.get("/")
async def show_page(request):
    if "needs-login" in BUGS and request.cookies.get("user") != "ann":
        raise web.HTTPUnauthorized
    return web.Response(text=PAGE.replace("BUGS", json.dumps([*BUGS])), content_type="text/html")


@routes.post("/page/chat")
async def answer_page(request):
    return await streamed(request, await request.text())


app = web.Application()
app.add_routes(routes)
web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]))
