"""How the benchmarks print the lists of docs/performance.md, and time things side by side."""

import textwrap
import time
from collections.abc import Callable


def heading(title: str) -> None:
    print(f"\n## {title}\n", flush=True)


def state(figure: str) -> None:
    """Print a measurement, given as whole sentences, as one item of a Markdown list."""
    item = textwrap.fill(
        figure, 105, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
    )
    print(item, flush=True)


def rounded(figure: float) -> str:
    """Return it to two significant digits, which is all that a timing can bear."""
    return f"{float(f'{figure:.2g}'):,.10g}"


def best_seconds(*jobs: Callable[[], object], rounds: int) -> list[float]:
    """The jobs take turns, so that a busy moment costs none of them its best time."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for at, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[at] = min(best[at], time.perf_counter() - start)
    return best
