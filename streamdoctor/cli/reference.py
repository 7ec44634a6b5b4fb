"""The manual's page of options, which is written from the commands themselves."""

from collections.abc import Iterator
from typing import Any

import typer

from streamdoctor.cli.app import app

_INTRODUCTION = """\
# Options

This page is written from the commands, by `make docs`. `streamdoctor COMMAND --help` says the same.
"""
_SHARED = "Any program"


def page() -> str:
    commands: dict[str, Any] = vars(typer.main.get_command(app))["commands"]
    rows = {name: list(_rows(command)) for name, command in commands.items()}
    runners = [name for name in commands if any("`--target" in row for row in rows[name])]
    shared = [row for row in rows[runners[0]] if all(row in rows[name] for name in runners)]
    sections = [_INTRODUCTION]
    for name, command in commands.items():
        own = [row for row in rows[name] if name not in runners or row not in shared]
        more = f" It also takes the options for [any program](#{_anchor()})." * (name in runners)
        summary = " ".join(command.help.partition("\n\n")[0].split())
        sections.append(_section(name, summary + more, own))
    users = ", ".join(f"`{name}`" for name in runners)
    sections.append(_section(_SHARED, f"These commands can run a program: {users}.", shared))
    return "\n".join(sections)


def _anchor() -> str:
    return _SHARED.lower().replace(" ", "-")


def _section(title: str, summary: str, rows: list[str]) -> str:
    table = ["", "| Option | Meaning |", "|---|---|", *rows] if rows else []
    return "\n".join([f"## {title}", "", summary, *table, ""])


def _rows(command: Any) -> Iterator[str]:
    for option in command.params:
        if option.param_type_name != "option" or option.hidden:
            continue
        usage = " ".join(filter(None, [", ".join(option.opts), option.metavar]))
        meaning = option.help or ""
        if option.default and option.show_default:
            default = f"{option.default:,}" if isinstance(option.default, int) else option.default
            meaning += f" The default is {str(default).removesuffix('.0')}."
        if option.multiple and "Repeat" not in meaning:
            meaning += " It may be repeated."
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{usage}`", meaning)) + " |"
