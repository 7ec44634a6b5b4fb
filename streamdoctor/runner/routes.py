"""Where a recorded program's calls would have gone without the proxy."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import httpx

from streamdoctor.dialects.api import Variable
from streamdoctor.dialects.environment import VARIABLES
from streamdoctor.net.server import Incoming
from streamdoctor.net.upstream import origin, parse_url

_DOTENV_FILES = (".env", ".env.local", ".env.development", ".env.test", ".env.production")
_ASSIGNMENT = re.compile(r"""(?m)^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?[^\s"'#]""")
_SHELL_SCRIPT = re.compile(r"#!.*sh\b")
_SCRIPT_CHARACTERS = 100_000


def route_of(variable: Variable, environ: Mapping[str, str]) -> tuple[httpx.URL, str] | None:
    """The variable's address, split into an upstream and what follows it.

    The path stays with the program, since some SDKs decide by it what to add.
    """
    if value := environ.get(variable.name, "").strip():
        url = parse_url(variable.address(value), variable.name)
        rest = url.raw_path.decode()
        if not value.endswith("/"):
            rest = rest.removesuffix("/")
        return url.copy_with(raw_path=b"/"), rest
    return (httpx.URL(variable.origin), variable.suffix) if variable.origin else None


def why_left_unset(
    variable: Variable, environ: Mapping[str, str], in_files: Mapping[str, Path], script: str = ""
) -> str | None:
    """Why setting it to its usual address could take a call away from another address."""
    if not variable.origin or environ.get(variable.name, "").strip():
        return None
    for name in (variable.name, *variable.rivals):
        if environ.get(name, "").strip():
            return f"{name} is set"
        if name in in_files:
            return f"{in_files[name]} sets {name}"
    fallback = rf"""\$\{{{variable.name}:?[-=](?!["']?{re.escape(variable.origin)}|\}})"""
    if _takes_a_key(variable) and re.search(fallback, script):
        return "the command has an address of its own to fall back on"
    return None


def supplied(addresses: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, list[str]]:
    """For each variable that the user had not set, its value and the origin that it stands for."""
    return {
        variable.name: [addresses[variable.name], variable.origin]
        for variable in VARIABLES
        if variable.name in addresses and variable.origin and _takes_a_key(variable)
        if not environ.get(variable.name, "").strip()
    }


def shell_text(command: Sequence[str]) -> str:
    """The command's words, and the start of each shell script among them."""
    texts = list(command)
    for file in _files_in(command):
        with contextlib.suppress(OSError), file.open(errors="replace") as opened:
            text = opened.read(_SCRIPT_CHARACTERS)
            if file.suffix in (".sh", ".bash") or _SHELL_SCRIPT.match(text):
                texts.append(text)
    return "\n".join(texts)


def names_in_dotenv_files(command: Sequence[str]) -> dict[str, Path]:
    """A program that loads such a file lets the environment win over it."""
    names: dict[str, Path] = {}
    for folder in _folders_near(command):
        for file in (folder / name for name in _DOTENV_FILES):
            with contextlib.suppress(OSError):
                if file.is_file():
                    text = file.read_text("utf-8-sig", errors="replace")
                    names = dict.fromkeys(_ASSIGNMENT.findall(text), file) | names
    return names


def as_sent_directly(variable: Variable, upstream: httpx.URL, request: Incoming) -> Incoming:
    """The request with the prefix that its client adds only to the official address."""
    if origin(upstream) == variable.origin:
        for start, prefix in variable.official_prefixes:
            if request.path.startswith(start):
                return replace(request, target=prefix + request.target)
    return request


def _takes_a_key(variable: Variable) -> bool:
    """Ollama's usual address is local, where a call is recorded through its variable alone."""
    return (variable.origin or "").startswith("https://")


def _folders_near(command: Sequence[str]) -> Collection[Path]:
    starts = [Path.cwd(), *(file.parent for file in _files_in(command[1:]))]
    return dict.fromkeys(folder for start in starts for folder in (start, *start.parents))


def _files_in(words: Sequence[str]) -> Iterator[Path]:
    for word in words:
        with contextlib.suppress(OSError):
            if Path(word).is_file():
                yield Path(word).absolute()
