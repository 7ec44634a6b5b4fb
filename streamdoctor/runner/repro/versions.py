"""The installed versions of the libraries that a finding is about, read without running them."""

import contextlib
import shutil
from collections.abc import Collection
from importlib.metadata import distributions
from pathlib import Path

from streamdoctor.model import jsonio


def versions_of(packages: Collection[str], program: str) -> dict[str, str]:
    """`program` is an interpreter or a script of the environment that has them."""
    versions = {}
    prefix = Path(shutil.which(program) or program).parent.parent
    folders = [*prefix.glob("lib/python*/site-packages"), prefix / "Lib/site-packages"]
    for distribution in distributions(path=list(map(str, folders))):
        installed = "\n" + (distribution.read_text("RECORD") or "")
        if any(f"\n{package}/" in installed for package in packages):
            versions[distribution.name] = distribution.version
    for package in packages:
        with contextlib.suppress(OSError, TypeError, KeyError):
            manifest = Path("node_modules", package, "package.json").read_bytes()
            versions[package] = str(jsonio.loads_or(manifest)["version"])
    return dict(sorted(versions.items()))
