"""Start-up, growth with ten times the input, peak memory, and the size of a recording."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import streamdoctor
from benchmarks import streams
from benchmarks.figures import best_seconds, heading, rounded, state
from streamdoctor.diff.selection import Selection
from streamdoctor.report.diagnostics import change_lines
from streamdoctor.runner.comparing import BothEngines
from streamdoctor.runner.engines import Replay
from streamdoctor.storage.outfile import OutFile
from streamdoctor.storage.sources import find

SAMPLES = Path(__file__).parents[1] / "samples"
CLI = [sys.executable, "-m", "streamdoctor"]
UNSTREAMED_LOG_BYTES = 2752
MB = 1_000_000


def start_up() -> None:
    commands = (
        [*CLI, "replay", SAMPLES / "second-import.jsonl"],
        [sys.executable, "-c", "import typer, rich.console, orjson"],
    )
    jobs = (partial(subprocess.run, each, check=True, capture_output=True) for each in commands)
    ours, imports = best_seconds(*jobs, rounds=15)
    state(
        f"Replaying one small file takes {rounded(ours * 1000)} ms from the shell. "
        "Starting Python and "
        f"importing typer, rich and orjson takes {rounded(imports * 1000)} ms."
    )


def diff(path: Path) -> None:
    for source in find([path]):
        for item in BothEngines(Replay(), Selection())(source):
            assert isinstance(item, dict) or change_lines(item)


def growth(folder: Path) -> None:
    def events(size: int) -> Path:
        return streams.save_body(
            folder / f"e{size}", streams.events("openai-responses", size * 20_000)
        )

    def parts(size: int) -> Path:
        chunks = streams.events("openai-responses", size * 2000, parts=size * 500)
        return streams.save_body(folder / f"p{size}", chunks)

    def files(size: int) -> Path:
        (folder / f"f{size}").mkdir()
        for number in range(size * 200):
            streams.save_body(folder / f"f{size}/{number}", streams.events("openai-chat", 50))
        return folder / f"f{size}"

    jobs: dict[str, Callable[[Path], object]] = {
        "replay": streamdoctor.replay,
        "legacy": partial(streamdoctor.replay, engine="legacy"),
        "diff": diff,
    }
    for make in (events, parts, files):
        small, large = make(1), make(10)
        ratios = {}
        for name, job in jobs.items():
            once, tenfold = best_seconds(partial(job, small), partial(job, large), rounds=4)
            ratios[name] = tenfold / once
        state(
            f"With ten times as many {make.__name__}, a replay takes "
            f"{rounded(ratios['replay'])} times "
            f"as long, the legacy engine alone {rounded(ratios['legacy'])} times, and a diff "
            f"{rounded(ratios['diff'])} times."
        )


def peak_of(*arguments: object) -> tuple[subprocess.CompletedProcess[bytes], float]:
    """A run of the command, and its peak memory in MB."""
    # A child starts with its parent's peak, so a small process has to stand between.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    command = [sys.executable, "-c", launcher, *CLI, *map(str, arguments)]
    ran = subprocess.run(command, check=True, capture_output=True)
    return ran, int(ran.stderr.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / MB


def rewriting(folder: Path) -> None:
    path = streams.save_body(folder / "long.sse", [*streams.events("anthropic", 64_000)][:-3])
    size = path.stat().st_size / MB
    commands = {
        "`replay --fault split-deltas`": ["replay", path, "--fault", "split-deltas"],
        "`shrink`": ["shrink", path, "--rule", "stream-truncated", "-o", folder / "small.sse"],
    }
    for name, command in commands.items():
        _, peak = peak_of(*command)
        state(
            f"{name} on a stream of {rounded(size)} MB needs {rounded(peak)} MB of "
            "memory at its peak."
        )


def memory(folder: Path) -> None:
    first, *deltas, finish, usage, done = streams.events("openai-chat", 50_000)

    def repeated() -> Iterator[bytes]:
        # Until it is whole, the recording is a hidden file beside its name.
        (partial_file,) = folder.glob(".large.jsonl.*")
        while partial_file.stat().st_size < 1000 * MB:
            yield from deltas

    path = streams.save_recording(
        folder / "large.jsonl", chain([first], repeated(), [finish, usage, done])
    )
    ran, peak = peak_of("replay", path, "--json")
    result = ran.stdout.partition(b"\n")[0]
    state(
        f"Replaying a 1 GB recording of {json.loads(result)['events']:,} events needs "
        f"{rounded(peak)} MB of memory at its peak. Its result is "
        f"{rounded(len(result) / MB)} MB of JSON."
    )


def size(folder: Path) -> None:
    """A real recording, from `benchmarks/live-317.jsonl.zst`, written again without its request."""
    (source,) = find([Path(__file__).with_name("live-317.jsonl.zst")])
    lines = [line for line in source.whole().splitlines(True) if b'"kind":"request"' not in line]
    with OutFile(folder / "small.jsonl.zst") as file:
        for line in lines:
            file.write(line)
    packed, chunks = file.path.stat().st_size, sum(b'"kind":"chunk"' in line for line in lines)
    state(
        f"A compressed recording of {chunks} chunks takes {packed:,} bytes, which is "
        f"{rounded(packed / UNSTREAMED_LOG_BYTES)} times the size of a log of such a "
        "call unstreamed."
    )


def main() -> None:
    heading("Start-up, growth and size")
    start_up()
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (growth, rewriting, memory, size):
            measure(Path(scratch))


if __name__ == "__main__":
    main()
