"""Running the checks that a project keeps in its settings."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from streamdoctor.cli.output import complain, note
from streamdoctor.cli.program_options import CHECK_NAME, WAYS_IN, is_given
from streamdoctor.model.errors import CannotContain, StreamdoctorError, unknown
from streamdoctor.runner.config import NamedCheck, load_checks

# They say what to do with a check, and not what the check is.
_NOT_KEYS = ("help", "list", "update", "last-failed")
_PATHS = ("accept", "save_to", "repro")


def run_named(context: typer.Context, names: Sequence[str]) -> None:
    """Run each in turn, and exit with the worst code. Options on the command line apply to all."""
    checks = load_checks(Path.cwd())
    if not checks:
        raise StreamdoctorError(
            "give a program to check after --, such as: check -- python app.py; "
            "or name checks under [tool.streamdoctor.checks]"
        )
    for name in names:
        if name not in checks:
            raise unknown("check", name, checks)
    chosen = [checks[name] for name in dict.fromkeys(names or checks)]
    # A mistake in the last is not to come out only after the others have run.
    contexts = [_context_of(each, context, is_one_of_many=len(chosen) > 1) for each in chosen]
    raise typer.Exit(max(map(_exit_code, chosen, contexts)))


def _context_of(check: NamedCheck, given: typer.Context, *, is_one_of_many: bool) -> Any:
    command = given.command
    options = {
        spelling.removeprefix("--"): option
        for option in command.params
        for spelling in option.opts
        if spelling.startswith("--") and spelling[2:] not in _NOT_KEYS
    }
    try:
        values = {}
        for key, value in check.options.items():
            if key not in options:
                raise unknown("key", key, ["command", "env", *options])
            values[options[key].name] = _as_option(key, value, is_repeated=options[key].multiple)
        if not (check.command or any(map(values.get, WAYS_IN))):
            raise StreamdoctorError("give it a `command`, or a `target`")
        values |= _from_command_line(given)
        if is_one_of_many:
            values |= _outputs_of(check.name, values)
        return command.make_context(
            "check", [], parent=given.parent, obj=check.command or None, default_map=values
        )
    except typer.BadParameter as error:
        raise StreamdoctorError(f"{check.place}: {error.format_message()}") from None
    except StreamdoctorError as error:
        raise StreamdoctorError(f"{check.place}: {error}") from None


def _as_option(key: str, value: object, *, is_repeated: bool) -> object:
    values = value if isinstance(value, list) and is_repeated else [value]
    if not all(isinstance(each, str | int | float) for each in values):
        wanted = "a string or a list of strings" if is_repeated else "one plain value"
        raise StreamdoctorError(f"`{key}` should be {wanted}")
    texts = list(map(str, values))
    return texts if is_repeated else texts[0]


def _from_command_line(given: typer.Context) -> dict[str | None, Any]:
    """A check runs in its file's folder, so each path is made absolute."""
    values: dict[str | None, Any] = {}
    for name, value in given.params.items():
        if name != "names" and is_given(given, name):
            values[name] = str(Path(value).absolute()) if name in _PATHS else value
    if "reports" in values:
        reports = (report.partition("=") for report in values["reports"])
        values["reports"] = [
            f"{name}={path and Path(path).absolute()}" for name, _, path in reports
        ]
    return values


def _outputs_of(name: str, values: dict[str | None, Any]) -> dict[str | None, Any]:
    """Give the check's files and folders its name, so that none replaces another check's."""
    outputs: dict[str | None, Any] = {}
    for key in ("save_to", "repro"):
        if values.get(key):
            outputs[key] = str(Path(values[key], name))
    outputs["reports"] = []
    for format, _, given in (report.partition("=") for report in values.get("reports", ())):
        path = Path(given)
        is_a_file = path.name and (path.is_file() or not path.exists())
        outputs["reports"].append(
            f"{format}={path.with_stem(f'{path.stem}.{name}') if is_a_file else given}"
        )
    return outputs


def _exit_code(check: NamedCheck, context: Any) -> int:
    note(f"the check `{check.name}`")
    context.meta[CHECK_NAME] = check.name
    try:
        with context, contextlib.chdir(check.file.parent), _with_variables(check.env):
            context.command.invoke(context)
    except typer.Exit as exit:
        return exit.exit_code
    except CannotContain:
        raise
    except StreamdoctorError as error:
        complain(*f"{check.place}: {error}".split("\n"))
    return 2


@contextlib.contextmanager
def _with_variables(added: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(added, PWD=str(Path.cwd()))
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
