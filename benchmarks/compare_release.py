"""List what this checkout does differently from the last release. Added fields and flags are fine.

    python -m benchmarks.compare_release [--release PATH] [FOLDER...]

Both versions run over samples/ and each folder. The release's output is kept under .envs/.
"""

import argparse
import difflib
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import environments

LAST_RELEASE = "f7fce24"
PROJECT = Path(__file__).resolve().parent.parent
CACHE = environments.ROOT / "release-output"

RECORD_COMMANDS = ["replay", "replay --fault all", "replay --events", "diff"]
TEXT_COMMANDS = [
    "replay",
    "replay --show --events",
    "replay --fault all",
    "replay --format junit",
    "replay --format markdown",
    "replay --format sarif",
    "diff",
    "diff --format github",
]
# The fields that say which record this is, so that one missing record does not shift the rest.
IDENTITY = ("type", "source", "index", "fault", "subject", "rule", "field", "event")
# The keys of these are data, so one more key is a change and not an added field.
MAPPINGS = ("attributes", "arguments", "data", "old", "new", "by_rule", "by_dialect", "by_model")

# A process for each stream would spend a minute on starting up.
EXPORT_EACH = """
import hashlib, json, pathlib, runpy, sys
body = pathlib.Path(sys.argv[1])
for source, index in json.load(sys.stdin):
    body.write_bytes(b"")
    sys.argv[1:] = ["export", source, f"--index={index}", "--to=body", "--force", f"-o{body}"]
    code = 0
    try:
        runpy.run_module("streamdoctor", run_name="__main__")
    except SystemExit as exit:
        code = exit.code or 0
    print(f"{source}#{index}: exit {code}, {hashlib.sha256(body.read_bytes()).hexdigest()[:16]}")
"""


class Output(NamedTuple):
    code: int
    out: str
    err: str


class Version:
    """One installation of streamdoctor."""

    def __init__(self, python: str) -> None:
        self.python = python

    def run(self, *arguments: str, stdin: str = "") -> Output:
        # -P keeps the current folder off the import path, or both versions would be this one.
        done = subprocess.run(
            [self.python, "-P", *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            env=os.environ | {"COLUMNS": "200"},
        )
        return Output(done.returncode, done.stdout, done.stderr)

    def cli(self, *arguments: str) -> Output:
        return self.run("-m", "streamdoctor", *arguments)

    def bodies(self, streams: list[tuple[str, int]]) -> Output:
        """A line for each stream, with the exit code of its export and a digest of the body."""
        with tempfile.TemporaryDirectory() as scratch:
            ran = self.run("-c", EXPORT_EACH, f"{scratch}/body", stdin=json.dumps(streams))
        return ran._replace(err=ran.err.replace(scratch, ""))

    def surface(self) -> set[str]:
        """Each command, flag and public name."""
        names = self.run("-c", "import streamdoctor; print(*streamdoctor.__all__)").out.split()
        surface = {f"streamdoctor.{name}" for name in names}
        commands = re.findall(r"^│ ([a-z]+)  ", self.cli("--help").out, re.MULTILINE)
        for command in [[], *([name] for name in commands)]:
            usage = self.cli(*command, "--help").out
            rows = re.findall(r"^│ [* ]{0,3}(--[\w-]+) +(-\w )?", usage, re.MULTILINE)
            for flag in filter(None, sum(rows, ())):
                surface.add(" ".join(["streamdoctor", *command, flag.strip()]))
        return surface


class Release(Version):
    """A command is run once for any one state of the release's code and of the folder."""

    def __init__(self, python: str) -> None:
        super().__init__(python)
        package = self.run("-c", "import streamdoctor; print(streamdoctor.__path__[0])")
        if package.code:
            sys.exit(f"{python} cannot import streamdoctor")
        self._code = digest(Path(package.out.strip()))

    def cli(self, *arguments: str) -> Output:
        inputs = [digest(Path(word)) for word in arguments if Path(word).is_dir()]
        return self._cached([arguments, inputs], lambda: Version.cli(self, *arguments))

    def bodies(self, streams: list[tuple[str, int]]) -> Output:
        inputs = [digest(Path(source)) for source, _ in streams]
        return self._cached([EXPORT_EACH, streams, inputs], lambda: Version.bodies(self, streams))

    def _cached(self, key: list[Any], make: Callable[[], Output]) -> Output:
        path = CACHE / hashlib.sha256(json.dumps([self._code, key]).encode()).hexdigest()
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps(make()))
            partial.replace(path)
        return Output(*json.loads(path.read_text()))


def digest(path: Path) -> str:
    """Of the names and contents of a file, or of all the files in a folder."""
    total = hashlib.sha256()
    for file in [path, *sorted(path.rglob("*"))]:
        if file.is_file() and file.suffix != ".pyc":
            total.update(os.fsencode(file.relative_to(path)) + file.read_bytes())
    return total.hexdigest()


def changed_values(old: Any, new: Any, field: str = "") -> Iterator[str]:
    is_mapping = field.rpartition(".")[2] in MAPPINGS
    if isinstance(old, dict) and isinstance(new, dict) and not is_mapping:
        for key, value in old.items():
            if key in new:
                yield from changed_values(value, new[key], f"{field}.{key}")
            else:
                yield f"{field}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from changed_values(*pair, f"{field}[{at}]")
    elif old != new or type(old) is not type(new):
        yield f"{field} was {old!r:.200}, and is {new!r:.200}"


def named_records(jsonl: str) -> dict[str, Any]:
    records = {}
    seen = Counter[str]()
    for line in filter(None, jsonl.split("\n")):
        record = json.loads(line)
        name = " ".join(str(record[key]) for key in IDENTITY if record.get(key) is not None)
        seen[name] += 1
        records[f"{name} ({seen[name]})"] = record
    return records


def changed_records(old_jsonl: str, new_jsonl: str) -> Iterator[str]:
    old, new = named_records(old_jsonl), named_records(new_jsonl)
    for name, record in old.items():
        if name in new:
            yield from (f"{name}: {change}" for change in changed_values(record, new[name]))
        else:
            yield f"{name} is gone"
    yield from (f"{name} is new" for name in new if name not in old)
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield "the records come in another order"


def changed_lines(old: str, new: str) -> Iterator[str]:
    if old != new:
        lines = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0))
        yield from (line[:200] for line in lines[2:] if not line.startswith("@@"))


def changes(old: Output, new: Output, changed_output: Any = changed_lines) -> list[str]:
    found = []
    if old.code != new.code:
        found.append(f"the exit code was {old.code}, and is {new.code}")
    found += changed_output(old.out, new.out)
    found += (f"standard error: {line}" for line in changed_lines(old.err, new.err))
    return found


def comparisons(old: Version, new: Version, folders: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The title of each comparison, and the changes that it found."""
    surface = old.surface()
    gone = [f"{name} is gone" for name in sorted(surface - new.surface())]
    yield f"{len(surface)} flags and public names", gone
    for folder in folders:
        for command in RECORD_COMMANDS:
            words = [*command.split(), "--json", folder]
            yield " ".join(words), changes(old.cli(*words), new.cli(*words), changed_records)
        for command in TEXT_COMMANDS:
            words = [*command.split(), folder]
            yield " ".join(words), changes(old.cli(*words), new.cli(*words))
        records = named_records(old.cli("replay", "--json", folder).out).values()
        streams = sorted({(r["source"], r["index"]) for r in records if r["type"] == "result"})
        title = f"export --to body, for {len(streams)} streams in {folder}"
        yield title, changes(old.bodies(streams), new.bodies(streams))


def release_python(installed: Path | None) -> str:
    if installed:
        return str(installed.with_name("python"))
    return environments.python_with(f"git+{PROJECT.as_uri()}@{LAST_RELEASE}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="more streams to compare on")
    parser.add_argument("--release", type=Path, help="an installed release's bin/streamdoctor")
    parser.add_argument("--most", type=int, default=20, help="changes to list for each command")
    options = parser.parse_args()
    folders = [os.path.relpath(PROJECT / "samples"), *options.folders]
    for folder in folders:
        if not Path(folder).is_dir():
            parser.error(f"{folder} is not a folder")

    old, new = Release(release_python(options.release)), Version(sys.executable)
    has_changed = False
    for title, found in comparisons(old, new, folders):
        if not found:
            print(f"same     {title}", flush=True)
            continue
        has_changed = True
        print(f"CHANGED  {title} ({len(found):,})")
        print(*(f"    {change}" for change in found[: options.most]), sep="\n", flush=True)
    return int(has_changed)


if __name__ == "__main__":
    sys.exit(main())
