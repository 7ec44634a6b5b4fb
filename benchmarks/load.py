"""The recording proxy under load. Exits 1 if any recording is not exact."""

import asyncio
import contextlib
import random
import resource
import sys
import time

from benchmarks.figures import rounded, state
from benchmarks.sockets import call, event, framed, provider, recorded, recording_proxy

STREAMS = 500
CALLS = 10_000
KILLS = 100


def events(body: str, count: int) -> list[bytes]:
    return [event(f"{body} {number}") for number in range(count)]


async def received(port: int, body: str) -> list[bytes]:
    return [chunk async for chunk in call(port, body)]


async def pace(writer: asyncio.StreamWriter, chunks: list[bytes], gap: float) -> None:
    for chunk in chunks:
        writer.write(framed(chunk))
        await writer.drain()
        await asyncio.sleep(gap)


async def concurrent_streams() -> bool:
    count, gap = 100, 0.05
    all_open = asyncio.Barrier(STREAMS)

    async def answer(body: str, writer: asyncio.StreamWriter) -> None:
        await all_open.wait()
        await pace(writer, events(body, count), gap)

    bodies = [f"stream {number}" for number in range(STREAMS)]
    async with provider(answer) as port:
        with recording_proxy(port) as proxy:
            began = time.perf_counter()
            got = await asyncio.gather(*(received(proxy.port, body) for body in bodies))
            seconds, size = time.perf_counter() - began, proxy.megabytes()
            kept = recorded(proxy.folder)
    exact = sum(
        kept.get(body) == (chunks, "complete") and chunks == events(body, count)
        for body, chunks in zip(bodies, got, strict=True)
    )
    state(
        f"It records {STREAMS} concurrent streams, each of {count} chunks over {count * gap:g} s, "
        f"in {rounded(seconds)} s and {rounded(size)} MB of memory. Of those "
        f"recordings, {exact} are exact."
    )
    return exact == STREAMS


async def slow_reader() -> bool:
    flood, neighbour = [event("x" * 16_000)] * 4000, events("neighbour", 1000)

    async def answer(body: str, writer: asyncio.StreamWriter) -> None:
        await (pace(writer, flood, 0) if body == "slow" else pace(writer, neighbour, 0.001))

    async def timed(port: int, body: str) -> float:
        began = time.perf_counter()
        await received(port, body)
        return time.perf_counter() - began

    async with provider(answer) as port:
        with recording_proxy(port) as proxy:
            alone, before = await timed(proxy.port, "alone"), proxy.megabytes()
            slow = call(proxy.port, "slow")
            got = [await anext(slow)]
            beside = await timed(proxy.port, "beside")
            growth = proxy.megabytes() - before
            got += [chunk async for chunk in slow]
            kept = recorded(proxy.folder)
    state(
        f"While one client has stopped reading a 64 MB stream, another stream takes "
        f"{rounded(beside / alone)} times as long as it does alone, and the proxy's "
        "memory changes by "
        f"{growth:+.1f} MB."
    )
    return (
        kept["beside"] == (neighbour, "complete")
        and kept["slow"] == (got, "complete")
        and b"".join(got) == b"".join(flood)
    )


async def many_calls() -> bool:
    count, clients, warm_up = 10, 8, CALLS // 10

    async def answer(body: str, writer: asyncio.StreamWriter) -> None:
        writer.writelines(map(framed, events(body, count)))

    async def make(port: int, bodies: list[str]) -> None:
        async def client(share: list[str]) -> None:
            for body in share:
                await received(port, body)

        await asyncio.gather(*(client(bodies[number::clients]) for number in range(clients)))

    bodies = [f"call {number}" for number in range(CALLS)]
    async with provider(answer) as port:
        with recording_proxy(port) as proxy:
            await make(proxy.port, bodies[:warm_up])
            before = proxy.megabytes()
            await make(proxy.port, bodies[warm_up:])
            after, kept = proxy.megabytes(), recorded(proxy.folder)
    state(
        f"The proxy uses {rounded(before)} MB of memory after {warm_up:,} calls, and "
        f"{rounded(after)} MB "
        f"after {CALLS:,}."
    )
    return kept == {body: (events(body, count), "complete") for body in bodies}


async def kills() -> bool:
    chunks, moments = events("kill", 100_000), random.Random(9)
    total = lost = 0

    async def answer(body: str, writer: asyncio.StreamWriter) -> None:
        await pace(writer, chunks, 0)

    async with provider(answer) as port:
        for _ in range(KILLS):
            with recording_proxy(port) as proxy:
                stream = call(proxy.port, "kill")
                got = [await anext(stream)]
                asyncio.get_running_loop().call_later(moments.uniform(0, 0.1), proxy.process.kill)
                with contextlib.suppress(EOFError, OSError):
                    async for chunk in stream:
                        got.append(chunk)
                proxy.process.wait()
                kept, _ = recorded(proxy.folder)["kill"]
            total += len(got)
            lost += len(got) - sum(a == b for a, b in zip(got, kept, strict=False))
    state(
        f"When the proxy is ended by `kill -9` at {KILLS} random moments, the recordings lack "
        f"{lost:,} of the {total:,} chunks that the clients had received."
    )
    return not lost


def main() -> None:
    # This process holds both ends of every stream.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * STREAMS), hard))
    checks = concurrent_streams, slow_reader, many_calls, kills
    if failed := [check.__name__ for check in checks if not asyncio.run(check())]:
        sys.exit(f"a recording is not exact in: {', '.join(failed)}")


if __name__ == "__main__":
    main()
