"""Imports run one way, and the middle layers do no I/O."""

import ast
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streamdoctor"
# From the bottom up, as docs/architecture.md has them from the top down.
LAYERS = [
    {"version", "probes"},
    {"model", "sandbox"},
    {"framing"},
    {"dialects"},
    {"decoding"},
    {"scenarios"},
    {"storage"},
    {"net", "rules", "diff"},
    {"subjects"},
    {"runner", "report"},
    {"cli", "api", "pytest_plugin", "watching"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PURE = {"model", "framing", "dialects", "decoding", "scenarios", "rules", "diff"}
IO_MODULES = {"asyncio", "httpx", "os", "pathlib", "psutil", "socket", "subprocess", "sys", "time"}
IO_PARTS = {"storage", "net"}


def imports_in(source, package):
    """Each imported name in full, as a list of its words, however the import is spelt."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def imports(part):
    root = PACKAGE / part
    for file in root.rglob("*.py") if root.is_dir() else [root.with_suffix(".py")]:
        package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
        yield from imports_in(file.read_text(encoding="utf-8"), package)


def parts_used_by(part):
    return {name[1] for name in imports(part) if name[0] == "streamdoctor"} - {part}


@pytest.mark.parametrize(
    "source",
    [
        "import streamdoctor.cli.app",
        "from streamdoctor import cli",
        "from ..cli import app",
        "def late():\n    from .. import cli",
    ],
)
def test_an_import_is_seen_in_any_spelling(source):
    (name,) = imports_in(source, "streamdoctor.model")
    assert name[:2] == ["streamdoctor", "cli"]


def test_every_part_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir()} - {"__pycache__", "py"} == set(RANK)


@pytest.mark.parametrize("part", sorted(RANK))
def test_a_part_imports_only_from_below(part):
    assert {name for name in parts_used_by(part) if RANK[name] >= RANK[part]} == set()


@pytest.mark.parametrize("part", sorted(PURE))
def test_a_pure_part_does_no_io(part):
    assert {name[0] for name in imports(part)} & IO_MODULES == set()
    assert parts_used_by(part) & IO_PARTS == set()


@pytest.mark.parametrize("part", ["probes", "sandbox"])
def test_a_part_that_runs_in_another_process_needs_only_the_standard_library(part):
    outside = {name[0] for name in imports(part)} - {"streamdoctor"}
    assert outside - sys.stdlib_module_names == set()


def test_subjects_import_no_rule():
    assert "rules" not in parts_used_by("subjects")


def test_a_report_judges_nothing():
    """It may describe a rule, and may neither apply one nor read a stream."""
    assert parts_used_by("report") <= {
        "model",
        "probes",
        "version",
        "rules",
        "scenarios",
        "dialects",
    }
    from_rules = {name[-1] for name in imports("report") if name[:2] == ["streamdoctor", "rules"]}
    assert from_rules <= {"Rule", "RULES", "RUN_RULES", "STREAM_RULES"}


def test_no_two_types_have_one_name():
    """A probe has its own side of a fact, and each output format its `Writer`."""
    files = (file for file in PACKAGE.rglob("*.py") if "probes" not in file.parts)
    nodes = (node for file in files for node in ast.parse(file.read_text(encoding="utf-8")).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert {name for name, count in names.items() if count > 1 and name[0] != "_"} == {"Writer"}
