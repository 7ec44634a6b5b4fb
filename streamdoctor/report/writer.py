"""What an output format is, and the list of them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TextIO

from streamdoctor.model.jsonio import Json
from streamdoctor.model.records import Record, Severity, Summary

# Each name is also a module here, with a class `Writer`.
FORMATS = ("text", "jsonl", "junit", "github", "markdown", "sarif", "html")


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a format needs to know of the run."""

    # The least severity that fails it. None under `diff`, which fails on differences alone.
    fail_on: Severity | None = "error"
    # What the two sides of a difference are called.
    sides: tuple[str, str] = ("old", "new")
    # Print each stream's whole text, code and calls.
    show: bool = False
    # A program is being run. If not, a program's result comes from a file.
    runs_program: bool = False
    # `diff --update`, which accepts the differences.
    updates: bool = False
    # Under `check`, what is checked: the command or the target.
    checks: str | None = None
    # Its name, if it is one of the project's own checks.
    check_name: str | None = None
    # Under `check`, the text report starts with a line for each cause as it is found.
    shows_progress: bool = False
    # For `html`: the page's data, given a run's scenario and index, and its records.
    entry_of: Callable[[tuple[str | None, int], list[Record]], Json] | None = None

    @property
    def is_diff(self) -> bool:
        return self.fail_on is None


class BaseWriter:
    """Gets every record as it comes, and then the summary.

    Under `diff` there are no results; `compared` is called for each stream instead.
    """

    def __init__(self, out: TextIO, context: Context) -> None:
        self.out = out
        self.context = context

    def add(self, record: Record) -> None:
        raise NotImplementedError

    def compared(self, source: str, index: int) -> None:
        pass

    def finish(self, summary: Summary) -> None:
        raise NotImplementedError


def writer_for(format: str, out: TextIO, context: Context) -> BaseWriter:
    if format == "text" and context.checks:
        format = "check_text"
    writer: type[BaseWriter] = import_module(f"streamdoctor.report.{format}").Writer
    return writer(out, context)
