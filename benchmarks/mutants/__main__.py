"""Check an agent on each of a seeded sample of mutants, and count those that are killed.

A mutant counts if the agent's output or exit code differs from the original's in some scenario.
It is killed if `check` gives a finding that it does not give on the original. It is named if a
suspect line of such a finding is in the mutated function, and wrong if there are only others.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.environments import OFFLINE, python_with
from benchmarks.mutants.libraries import LIBRARIES, Library
from benchmarks.mutants.mutating import Mutant, mutants_of
from streamdoctor.model.excerpt import where_they_part

_KILLED = ("error", "warning")


@dataclass(frozen=True)
class Checked:
    # The output and the exit code of each run, by its scenario and index.
    got: dict[tuple[str, int], tuple[str, int]]
    # The suspect lines of each finding, by its scenario, rule, severity and message.
    found: dict[tuple[str, str, str, str], list[dict]]
    is_whole: bool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=30, help="mutants of each library")
    options = parser.parse_args()
    verdicts = Counter[str]()
    for library in LIBRARIES:
        every = all_mutants(library)
        sample = random.Random(options.seed).sample(every, options.size)
        original = checked(library, None)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for mutant, result in zip(
                sample, pool.map(partial(checked, library), sample), strict=True
            ):
                verdict = verdict_of(original, result)
                verdicts[verdict] += 1
                naming = naming_of(mutant, original, result) if verdict in _KILLED else ""
                verdicts[naming] += 1
                print(
                    f"{verdict:9}{naming:6} {mutant.file}:{mutant.line}  {mutant.new.strip()}",
                    flush=True,
                )
                if verdict == "survived":
                    print(f"          was  {mutant.old.strip()}\n{_difference(original, result)}")
    killed = verdicts["error"] + verdicts["warning"]
    counted = killed + verdicts["survived"]
    print(f"{killed} of {counted} killed, {verdicts['error']} of them by an error")
    print(f"{verdicts['named']} of those are named, and {verdicts['wrong']} get a wrong suspect")
    print(f"{verdicts['unchecked']} others made the check exit 2, with no finding")
    print(f"{verdicts['same']} others changed nothing that the agent prints")


def verdict_of(original: Checked, mutated: Checked) -> str:
    if mutated.got == original.got:
        return "same"
    severities = {severity for _, _, severity, _ in mutated.found.keys() - original.found}
    otherwise = "survived" if mutated.is_whole else "unchecked"
    return next((each for each in _KILLED if each in severities), otherwise)


def naming_of(mutant: Mutant, original: Checked, mutated: Checked) -> str:
    new = mutated.found.keys() - original.found
    suspects = [suspect for finding in new for suspect in mutated.found[finding]]
    if any(each["file"] == mutant.file and each["line"] in mutant.function for each in suspects):
        return "named"
    return "wrong" if suspects else ""


def checked(library: Library, mutant: Mutant | None) -> Checked:
    with tempfile.TemporaryDirectory() as folder:
        # The name of the folder tells the probe that this is a library's code.
        packages = Path(folder, "site-packages")
        shutil.copytree(_packages_of(library) / library.package, packages / library.package)
        if mutant:
            path = packages / mutant.file
            path.write_text(mutant.applied_to(path.read_text("utf-8")), "utf-8")
        program = [python_with(library.pins), str(library.agent)]
        records = _check(library, ["--", *program], PYTHONPATH=str(packages))
    results = (each for each in records if each["type"] == "result")
    got = {(each["fault"], each["index"]): (each["output"], each["exit_code"]) for each in results}
    found = {
        (each["fault"], each["rule"], each["severity"], each["message"]): each["suspects"]
        for each in records
        if each["type"] == "finding"
        and (each["rule"] != "not-checked" or each["severity"] == "error")
    }
    problems = (each for each in records if each["type"] == "problem")
    return Checked(got, found, is_whole=bool(got) and not any(problems))


def all_mutants(library: Library) -> list[Mutant]:
    packages, run_lines = _packages_of(library), _run_lines(library)
    return [
        mutant
        for file, within in library.files.items()
        for mutant in mutants_of(
            file, (packages / file).read_text("utf-8"), run_lines[file], within
        )
    ]


def _run_lines(library: Library) -> dict[str, list[int]]:
    """Return the lines of each file that the agent runs. They are kept beside the environment."""
    python, packages = python_with(f"{library.pins} coverage"), _packages_of(library, " coverage")
    kept = packages / "run-lines.json"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            coverage, data = [python, "-m", "coverage"], f"--data-file={folder}/lines"
            files = ",".join(str(packages / file) for file in library.files)
            # The settings of this project would have its own package measured instead.
            measuring = ["run", "-p", data, f"--rcfile={os.devnull}", f"--include={files}"]
            program = [*coverage, *measuring, str(library.agent)]
            _check(library, ["--fresh", "--jobs=2", f"--writable={folder}", "--", *program])
            subprocess.run([*coverage, "combine", "-q", data], check=True)
            subprocess.run([*coverage, "json", "-q", data, "-o", kept], check=True, cwd=packages)
    files = json.loads(kept.read_bytes())["files"]
    return {file: files[file]["executed_lines"] for file in library.files}


def _check(library: Library, words: list[str], **variables: str) -> list[dict]:
    command = [sys.executable, "-m", "streamdoctor", "check", "--json", "--jobs=1", "--timeout=15"]
    command += [f"--scenario={library.scenarios}", *words]
    done = subprocess.run(command, env=os.environ | OFFLINE | variables, capture_output=True)
    if b"Traceback" in done.stderr:
        sys.exit(f"streamdoctor crashed:\n{done.stderr.decode()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def _packages_of(library: Library, more_pins: str = "") -> Path:
    return next(Path(python_with(library.pins + more_pins)).parents[1].glob("lib/*/site-packages"))


def _difference(original: Checked, mutated: Checked) -> str:
    run = next(run for run in original.got if mutated.got.get(run) != original.got[run])
    before, after = str(original.got[run]), str(mutated.got.get(run))
    before, after = where_they_part(before, after, 110)
    return f"          {run[0]}: {before}\n          gives {after}"


main()
