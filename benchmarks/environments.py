"""Environments of pinned packages, built under .envs/ when first needed."""

import functools
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent / ".envs"

# The libraries would otherwise fetch data from their makers when imported.
OFFLINE = {
    "AGNO_TELEMETRY": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "False",
    "HF_HUB_OFFLINE": "1",
    "TRACELOOP_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_TELEMETRY": "False",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}

_LONGEST_BUILD_SECONDS = 900
_LONGEST_NAME = 120


@functools.cache
def python_with(pins: str) -> str:
    """The interpreter of an environment that holds `pins`, as pip would be given them."""
    return str(_python_in(_built(pins, lambda folder: _build(folder, pins.split()))))


@functools.cache
def node_modules_with(pins: str) -> Path:
    """A `node_modules` that holds `pins`, as npm would be given them."""

    def install(folder: Path) -> None:
        options = ["--silent", "--no-audit", "--no-fund", "--prefix", str(folder)]
        subprocess.run(["npm", "install", *options, *pins.split()], check=True)

    return _built(f"npm {pins}", install) / "node_modules"


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _built(pins: str, build: Callable[[Path], None]) -> Path:
    name = re.sub(r"[^\w.]+", "-", pins)
    if len(name) > _LONGEST_NAME:
        name = f"{name[:40]}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    folder = ROOT / name
    built = folder / "built"
    # Several test processes may ask at once. Whichever makes the folder builds in it.
    deadline = time.monotonic() + _LONGEST_BUILD_SECONDS
    while not built.exists():
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{folder} was left half built; delete it") from None
            time.sleep(0.5)
            continue
        try:
            build(folder)
        except BaseException:
            shutil.rmtree(folder)
            raise
        built.touch()
    return folder


def _build(folder: Path, pins: list[str]) -> None:
    python = _python_in(folder)
    has_uv = importlib.util.find_spec("uv") is not None
    venv.create(folder, with_pip=not has_uv, symlinks=os.name != "nt")
    uv = [sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "--python", python]
    install = uv if has_uv else [python, "-m", "pip", "install"]
    subprocess.run([*install, "--quiet", *pins], check=True)
