"""What a sandbox adds to one run, beside the same run under `--no-sandbox`."""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import heading, rounded, state
from streamdoctor.runner.pool import Pace, Pool
from streamdoctor.runner.subject import Task
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.subjects.access import Access
from streamdoctor.subjects.program import Program
from streamdoctor.subjects.providers import MadeUpProvider

_ROUNDS = 30
_PROGRAMS = {
    "urllib": """
import os, urllib.request

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
print(urllib.request.urlopen(url, b'{"stream": true}').read())
""",
    "openai": """
from openai import OpenAI

print(*OpenAI().chat.completions.create(model="gpt-4o", messages=[], stream=True))
""",
}
_PLAIN = Task(lambda run: run(MadeUpProvider(Plan())))


def median_milliseconds(script: Path, *, fresh: bool) -> list[float]:
    """Time a run with no sandbox and one in a sandbox. The two take turns."""
    with contextlib.ExitStack() as stack:
        pools = []
        for no_sandbox in (True, False):
            command = sys.executable, str(script)
            program = Program(command=command, access=Access(no_sandbox=no_sandbox))
            # A note would mean that the runs are not made as they were asked to be.
            pool = stack.enter_context(Pool(program, Pace(jobs=1, fresh=fresh, notify=sys.exit)))
            plain = MadeUpProvider(Plan())
            pool.prepare(_ROUNDS, pool.first(plain), same_output=True)
            pools.append(pool)
        times: list[list[float]] = [[], []]
        for _ in range(_ROUNDS):
            for pool, taken in zip(pools, times, strict=True):
                began = time.perf_counter()
                (seen,) = pool.each([_PLAIN])
                taken.append(1000 * (time.perf_counter() - began))
                if not seen.ran.has_succeeded:
                    sys.exit(seen.ran.errors)
    return [statistics.median(taken) for taken in times]


def main() -> None:
    heading("The sandbox")
    user = "root" if os.geteuid() == 0 else "an ordinary user"
    for name, source in _PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "program.py")
            script.write_text(source)
            bare_fork, fork = median_milliseconds(script, fresh=False)
            bare_fresh, fresh = median_milliseconds(script, fresh=True)
        state(
            f"As {user}, a forked run on {name} takes {rounded(fork)} ms in a sandbox and "
            f"{rounded(bare_fork)} ms with none. A fresh one takes {rounded(fresh)} and "
            f"{rounded(bare_fresh)} ms."
        )


if __name__ == "__main__":
    main()
