"""Imports run one way, and the middle layers do no I/O."""

import ast
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "streamdoctor"
LAYERS = [
    {"version", "errors", "limits", "jsonio", "excerpt", "records", "settings"},
    {"probe"},
    {"trace"},
    {"framing", "watching"},
    {"dialects"},
    {"engine"},
    {"faults"},
    {"rules", "diff", "live"},
    {"report"},
    {"playback"},
    {"cli", "api", "pytest_plugin"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
PURE = {"framing", "dialects", "engine", "faults", "rules", "diff"}
IO_MODULES = {"asyncio", "httpx", "os", "pathlib", "socket", "subprocess", "sys", "time"}


def imports(part):
    root = PACKAGE / part
    for file in root.rglob("*.py") if root.is_dir() else [root.with_suffix(".py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir()} - {"__pycache__", "py"} == set(RANK)


@pytest.mark.parametrize("part", sorted(RANK))
def test_a_part_imports_only_from_below(part):
    used = {name[1] for name in imports(part) if name[0] == "streamdoctor"} - {part}
    assert {name for name in used if RANK[name] >= RANK[part] + (RANK[part] == 0)} == set()


@pytest.mark.parametrize("part", sorted(PURE))
def test_a_pure_part_does_no_io(part):
    assert {name[0] for name in imports(part)} & IO_MODULES == set()


def test_the_probe_needs_only_the_standard_library():
    assert {name[0] for name in imports("probe")} - sys.stdlib_module_names == set()
