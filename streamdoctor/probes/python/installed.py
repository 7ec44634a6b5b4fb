"""Which installed files are the program, and not a library that it uses.

They are those of the distribution that the command starts, and of the current folder's project.
"""

import functools
import os
import re
import sys

from . import ENTRY_VARIABLE, PRIVATE_NAME

# They start somebody else's code.
_LAUNCHERS = frozenset(
    {"pytest", "_pytest", "unittest", "coverage", "behave", "debugpy", "ddtrace", "opentelemetry"}
    | {"uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "waitress", "celery", "dotenv"}
    | {"flask", "django", "fastapi", "fastapi_cli", "streamlit", "gradio", "chainlit", "typer"}
    | {"IPython", "ipykernel", "ipykernel_launcher", "invoke", "tox", "nox", "poetry", "pdm"}
)
_SITE = re.compile(r"(.*[\\/](?:site|dist)-packages)[\\/](.+)")
_APPLICATION = re.compile(r"([A-Za-z_][\w.]*):[A-Za-z_][\w.]*(?:\(\))?")
_CONSOLE_SCRIPT = re.compile(r"(?ms)^\s*from ([\w.]+) import (\w+)$.*sys\.exit\(\2[\w.]*\(\)\)")
_PROJECT_NAME = re.compile(r"""(?ms)^\[(?:project|tool\.poetry)\].*?^name *= *["']([\w.-]+)""")

# As they were before the program could change them.
_ARGUMENTS = tuple(sys.argv)
_COMMAND = tuple(sys.orig_argv)
_FOLDER = os.path.abspath(os.curdir) if os.path.exists(os.curdir) else ""


def own_path(filename: str) -> str | None:
    """For an installed file of the program, its path as a checkout has it."""
    match = _SITE.fullmatch(filename)
    if not match:
        return None
    site, path = match[1], match[2].replace(os.sep, "/")
    if not _is_own(site, path):
        return None
    return f"src/{path}" if os.path.exists(os.path.join(_FOLDER, "src", path)) else path


@functools.cache
def console_script_module(filename: str) -> str | None:
    """The module that this file starts, if an installer wrote the file."""
    if os.path.basename(os.path.dirname(os.path.realpath(filename))) not in ("bin", "Scripts"):
        return None
    text = _read(filename)
    match = _CONSOLE_SCRIPT.search(text) if len(text) < 1000 and "sys.argv[0]" in text else None
    return match[1] if match else None


@functools.cache
def entry_modules() -> tuple[str, ...]:
    """Those that this process, or one that started it, was told to run."""
    modules = os.environ.get(ENTRY_VARIABLE, "").split()
    started = _started_module()
    if started and started.partition(".")[0] not in (*_LAUNCHERS, PRIVATE_NAME):
        modules.append(started)
    elif started:
        modules += (match[1] for match in map(_APPLICATION.fullmatch, _ARGUMENTS) if match)
    return tuple(dict.fromkeys(modules))


def _started_module() -> str | None:
    if not _ARGUMENTS or len(_ARGUMENTS) > len(_COMMAND):
        return None
    if _ARGUMENTS[0] == "-m":
        return re.sub("^-[a-zA-Z]*?m", "", _COMMAND[-len(_ARGUMENTS)])
    if inside := _SITE.fullmatch(os.path.join(_FOLDER, _ARGUMENTS[0])):
        return inside[2].removesuffix(".py").replace(os.sep, ".")
    return console_script_module(os.path.join(_FOLDER, _ARGUMENTS[0]))


def _is_own(site: str, path: str) -> bool:
    if path in _files_of_project(site):
        return True
    for module in entry_modules():
        if entry := _file_of(site, module):
            # Files that were copied in belong to no distribution, and so to the same one.
            owners = _distributions(site)
            if owners.get(path) == owners.get(entry):
                return True
    return False


@functools.cache
def _file_of(site: str, module: str) -> str | None:
    stem = module.replace(".", "/")
    paths = (f"{stem}.py", f"{stem}/__main__.py", f"{stem}/__init__.py")
    return next((path for path in paths if os.path.exists(os.path.join(site, path))), None)


@functools.cache
def _distributions(site: str) -> dict[str, str]:
    """The distribution that each file came with."""
    return {path: name for name in _metadata_folders(site) for path in _files(site, name)}


@functools.cache
def _files_of_project(site: str) -> frozenset[str]:
    project = _PROJECT_NAME.search(_read(os.path.join(_FOLDER, "pyproject.toml")))
    if not project:
        return frozenset()
    prefix = re.sub("[-_.]+", "_", project[1]).lower() + "-"
    names = [name for name in _metadata_folders(site) if name.lower().startswith(prefix)]
    return frozenset(path for name in names for path in _files(site, name))


def _metadata_folders(site: str) -> list[str]:
    try:
        return [name for name in os.listdir(site) if name.endswith((".dist-info", ".egg-info"))]
    except OSError:
        return []


def _files(site: str, metadata: str) -> list[str]:
    if record := _read(os.path.join(site, metadata, "RECORD")):
        return [line.partition(",")[0] for line in record.splitlines() if ".py," in line]
    # A system's package manager leaves no list of files.
    files = []
    for package in _read(os.path.join(site, metadata, "top_level.txt")).split():
        files.append(f"{package}.py")
        for folder, _, names in os.walk(os.path.join(site, package)):
            inside = os.path.relpath(folder, site).replace(os.sep, "/")
            files += (f"{inside}/{name}" for name in names)
    return files


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except (OSError, ValueError):
        return ""
