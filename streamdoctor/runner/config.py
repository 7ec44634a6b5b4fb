"""A project's settings and checks: the nearest streamdoctor.toml, or `[tool.streamdoctor]`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from streamdoctor.model.errors import StreamdoctorError, reason, unknown
from streamdoctor.model.records import Severity
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import rule_named
from streamdoctor.storage.encoding import as_utf8
from streamdoctor.subjects.commands import words_of

_OWN_FILE, _CHECKS = "streamdoctor.toml", "checks"
# What each key should hold, for the message when it does not.
_EXPECTED = {
    "ignore": "a list of rules",
    "fail-on": "'error', 'warning' or 'info'",
    "stall-seconds": "a valid number",
}


@dataclass(frozen=True, kw_only=True)
class NamedCheck:
    name: str
    file: Path
    command: tuple[str, ...]
    env: dict[str, str]
    # By the long name of an option of `check`.
    options: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.file}, check `{self.name}`"


def load_checks(folder: Path) -> dict[str, NamedCheck]:
    if not (path := _nearest_file(folder)):
        return {}
    try:
        tables = _table(path).get(_CHECKS, {})
        if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
            raise StreamdoctorError(
                f"`{_CHECKS}` should have a table for each, as [{_CHECKS}.agent]"
            )
        return {name: _named_check(name, table, path) for name, table in tables.items()}
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{path}: {error}") from None


def _named_check(name: str, table: dict[str, Any], path: Path) -> NamedCheck:
    options = dict(table)
    command, env = options.pop("command", []), options.pop("env", {})
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise StreamdoctorError(f"name the check `{name}` with letters, digits and hyphens alone")
    words = words_of(command) if isinstance(command, str) else command
    if not (isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)):
        raise StreamdoctorError(
            f"the `command` of `{name}` should be a string or a list of strings"
        )
    is_table = isinstance(env, dict) and all(isinstance(each, str) for each in env.values())
    if not is_table or not all(re.fullmatch(r"[^=\0]+=[^\0]*", f"{k}={v}") for k, v in env.items()):
        raise StreamdoctorError(f"the `env` of `{name}` should be a table of strings")
    return NamedCheck(name=name, file=path, command=tuple(words), env=env, options=options)


def _nearest_file(folder: Path) -> Path | None:
    names = _OWN_FILE, "pyproject.toml"
    files = (parent / name for parent in (folder, *folder.parents) for name in names)
    return next((file for file in files if file.is_file()), None)


def load_settings(
    folder: Path, ignore: Iterable[str] = (), fail_on: Severity | None = None
) -> Settings:
    """Rules to ignore add to the file's, and `fail_on` replaces the file's."""
    path = _nearest_file(folder)
    try:
        settings = _validated(_table(path)) if path else Settings()
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{path}: {error}") from None
    names = (name.strip() for given in ignore for name in given.split(","))
    ignored = settings.ignore | {rule_named(name).name for name in names}
    return replace(settings, ignore=ignored, fail_on=fail_on or settings.fail_on)


def _table(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise StreamdoctorError(reason(error)) from None
    text = b"".join(as_utf8(data, [data])).decode(errors="replace")
    if path.name != _OWN_FILE and "tool.streamdoctor" not in text:
        return {}
    import tomllib

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise StreamdoctorError(f"it is not valid TOML: {error}") from None
    table = document if path.name == _OWN_FILE else document.get("tool", {}).get("streamdoctor", {})
    if not isinstance(table, dict):
        raise StreamdoctorError("[tool.streamdoctor] should be one table")
    return table


def _validated(whole_table: dict[str, Any]) -> Settings:
    table = {key: value for key, value in whole_table.items() if key != _CHECKS}
    if not table:
        return Settings()
    from pydantic import TypeAdapter, ValidationError

    keys = {field.name.replace("_", "-"): field.name for field in fields(Settings)}
    for key, value in table.items():
        if key not in keys:
            raise unknown("[tool.streamdoctor] key", key, [*keys, _CHECKS])
        if isinstance(value, int | float) and not 0 < value < 2**31:
            raise StreamdoctorError(f"`{key}` should be a number above 0, and not {value}")
    try:
        settings = TypeAdapter(Settings).validate_python({keys[k]: v for k, v in table.items()})
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0]).replace("_", "-")
        expected = _EXPECTED.get(key, "a valid integer")
        raise StreamdoctorError(f"`{key}` should be {expected}") from None
    for name in sorted(settings.ignore):
        rule_named(name)
    return settings
