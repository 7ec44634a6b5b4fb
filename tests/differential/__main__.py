"""Runs the SDKs beside streamdoctor, and prints the counts by SDK and cause."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from tests.differential.cases import Case, case
from tests.differential.runners import runners
from tests.differential.verdicts import verdicts


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000, help="shared among the dialects")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dialect", action="append", help="only these")
    parser.add_argument("--language", choices=["Python", "Node"])
    parser.add_argument("--show", type=int, default=20, help="how many wrong verdicts to print")
    parser.add_argument("--body", type=int, metavar="CASE", help="print this case of --dialect")
    parser.add_argument("--folder", type=Path, help="take the bodies in its DIALECT/ folders")
    options = parser.parse_args()
    if options.body is not None:
        sys.stdout.buffer.write(case(options.dialect[0], options.seed, options.body).body)
        return 0

    every = runners(options.language)
    counts, wrong, total = Counter(), 0, 0
    for each in _cases(options.dialect or sorted({r.dialect for r in every}), options):
        total += 1
        for verdict in verdicts(each.body, [r for r in every if r.dialect == each.dialect]):
            counts[f"{each.dialect}, {verdict.sdk}, {verdict.way}", verdict.cause] += 1
            wrong += verdict.is_wrong
            if verdict.is_wrong and wrong <= options.show:
                print(f"{each.name}\n  {verdict.cause} {verdict.sdk}, {verdict.way}: ", end="")
                print(ascii(verdict.detail[:240])[1:-1])
    for client in sorted({client for client, _ in counts}):
        causes = (f"{n} {cause}" for (of, cause), n in counts.most_common() if of == client)
        print(f"{client}: {', '.join(causes)}")
    print(f"{total} cases; {wrong} unexplained disagreements or false claims")
    return 1 if wrong else 0


def _cases(dialects, options):
    if options.folder:
        for dialect in dialects:
            paths = sorted((options.folder / dialect).glob("*"))
            bodies = (p for p in paths if p.suffix in (".sse", ".ndjson", ".eventstream"))
            yield from (Case(dialect, str(path), path.read_bytes()) for path in bodies)
    else:
        for number in range(options.cases):
            yield case(dialects[number % len(dialects)], options.seed, number)


sys.exit(main())
