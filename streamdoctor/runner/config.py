"""Settings from `[tool.streamdoctor]` in the nearest pyproject.toml."""

from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from streamdoctor.model.errors import StreamdoctorError, reason, unknown
from streamdoctor.model.records import Severity
from streamdoctor.model.settings import Settings
from streamdoctor.rules.catalogue import rule_named
from streamdoctor.storage.encoding import as_utf8

# What each key should hold, for the message when it does not.
_EXPECTED = {
    "ignore": "a list of rules",
    "fail-on": "'error', 'warning' or 'info'",
    "stall-seconds": "a valid number",
}


def load_settings(
    folder: Path, ignore: Iterable[str] = (), fail_on: Severity | None = None
) -> Settings:
    """Rules to ignore add to the file's, and `fail_on` replaces the file's."""
    files = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    path = next((file for file in files if file.is_file()), None)
    try:
        settings = _validated(_table(path)) if path else Settings()
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{path}: {error}") from None
    names = (name.strip() for given in ignore for name in given.split(","))
    ignored = settings.ignore | {rule_named(name).name for name in names}
    return replace(settings, ignore=ignored, fail_on=fail_on or settings.fail_on)


def _table(path: Path) -> Any:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise StreamdoctorError(reason(error)) from None
    text = b"".join(as_utf8(data, [data])).decode(errors="replace")
    if "tool.streamdoctor" not in text:
        return {}
    import tomllib

    try:
        return tomllib.loads(text).get("tool", {}).get("streamdoctor", {})
    except tomllib.TOMLDecodeError as error:
        raise StreamdoctorError(f"it is not valid TOML: {error}") from None


def _validated(table: Any) -> Settings:
    if not table:
        return Settings()
    if not isinstance(table, dict):
        raise StreamdoctorError("[tool.streamdoctor] should be one table")
    from pydantic import TypeAdapter, ValidationError

    keys = {field.name.replace("_", "-"): field.name for field in fields(Settings)}
    for key, value in table.items():
        if key not in keys:
            raise unknown("[tool.streamdoctor] key", key, keys)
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
