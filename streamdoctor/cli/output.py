"""Sending records to standard output and report files, and errors to standard error."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self, TextIO

import typer

from streamdoctor.cli.progress import clear_line
from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError, reason, unknown
from streamdoctor.model.excerpt import escaped_for_ci, plural, printable, printable_lines
from streamdoctor.model.records import CHECK, Problem, Record
from streamdoctor.report.tally import Tally
from streamdoctor.report.writer import FORMATS, Context, writer_for
from streamdoctor.storage.replacement import Replacement


def note(message: str) -> None:
    clear_line()
    print(escaped_for_ci(f"note: {printable(message)}"), file=sys.stderr)


def complain(message: str, *more_lines: str) -> None:
    clear_line()
    for line in (f"error: {message}", *more_lines):
        print(escaped_for_ci(printable(line)), file=sys.stderr)


class Output:
    """A `with` block that ends by writing the summary and exiting with the run's code."""

    def __init__(
        self, format: str, reports: Iterable[str] | None, context: Context, inputs: Iterable[str]
    ) -> None:
        self._tally = Tally(context.fail_on)
        self._files = ExitStack()
        self._on_terminal = sys.stdout.isatty()
        self._context = context
        wanted = [_report(report) for report in reports or ()]
        if not context.checks and "html" in (format, *(name for name, _ in wanted)):
            raise StreamdoctorError("html is a format of `check`; use `streamdoctor view` here")
        for given in inputs:
            for _, path in wanted:
                check_free(path, force=True, read_from=given)
        self._writers = [writer_for(_checked(format), sys.stdout, context)]
        with self._files:
            in_file = replace(context, shows_progress=False)
            self._writers += [writer_for(name, self._open(path), in_file) for name, path in wanted]
            self._files = self._files.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        if kind is None:
            with self._files:
                self._finish()
            raise typer.Exit(self._tally.exit_code())
        # The exception keeps the reports from replacing earlier ones.
        self._files.__exit__(kind, error, None)
        if kind is KeyboardInterrupt:
            # The runs that did finish are still shown, but must not pass for a whole check.
            if self._context.checks:
                self.add(Problem(source=CHECK, message="interrupted before every scenario had run"))
            self._writers[0].finish(self._tally.summary())

    def add(self, record: Record) -> None:
        if isinstance(record, Problem):
            complain(f"{record.source}: {record.message}")
        self._tally.add(record)
        if self._on_terminal:
            clear_line()
        for writer in self._writers:
            writer.add(record)
        if self._on_terminal or self._context.runs_program:
            sys.stdout.flush()

    def add_all(self, records: Iterable[Record]) -> None:
        for record in records:
            self.add(record)
            del record  # A long result should not outlive the making of the next.

    def compared(self, source: str, index: int) -> None:
        if self._tally.add_stream(source, index):
            for writer in self._writers:
                writer.compared(source, index)

    def _finish(self) -> None:
        summary = self._tally.summary()
        if not summary.streams and not summary.problems:
            skipped = f" ({plural(summary.skipped, 'other file')} skipped)" * bool(summary.skipped)
            complain(f"no stream was found{skipped}")
        for writer in self._writers:
            writer.finish(summary)

    def _open(self, path: Path) -> TextIO:
        try:
            return self._files.enter_context(_report_file(path))
        except OSError as error:
            raise StreamdoctorError(f"cannot write {path}: {reason(error)}") from None


@contextmanager
def _report_file(path: Path) -> Iterator[TextIO]:
    """Yield a file with no name, so that a kill leaves nothing. It replaces `path` at the end."""
    replacement = Replacement(path)
    if replacement.is_direct:
        with path.open("w", encoding="utf-8", errors="replace") as stream:
            yield stream
        return
    if path.is_file():
        from streamdoctor.report.recognition import is_report

        if not is_report(path):
            raise StreamdoctorError(f"--report would replace {path}, which is no report")
    folder = replacement.spare.parent
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace", dir=folder) as draft:
        yield draft
        draft.seek(0)
        with replacement, replacement.spare.open("wb") as spare:
            spare.writelines(iter(partial(draft.buffer.read, limits.MIB), b""))


@contextmanager
def destination(
    path: Path | None, *, force: bool, read_from: str
) -> Iterator[Callable[[bytes], object]]:
    """A function that writes bytes to the file, or to standard output if there is none."""
    if path is not None and str(path) != "-":
        from streamdoctor.storage.outfile import OutFile

        check_free(path, force=force, read_from=read_from)
        with OutFile(path, overwrite=force or not path.is_file()) as file:
            yield file.write
    elif sys.stdout.isatty():
        yield lambda data: sys.stdout.write(printable_lines(data.decode(errors="replace")))
    else:
        yield sys.stdout.buffer.write


def check_free(path: Path, *, force: bool, read_from: str) -> None:
    if path.is_file() and Path(read_from).exists() and path.samefile(read_from):
        raise StreamdoctorError(f"{path} is the input too; write to another file")
    if path.is_file() and not force:
        raise StreamdoctorError(f"{path} already exists; add --force to replace it")


def _checked(format: str) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return format


def _report(report: str) -> tuple[str, Path]:
    format, _, path = report.partition("=")
    if not path:
        raise StreamdoctorError(
            f"give --report as FORMAT=FILE, such as junit=report.xml: `{report}`"
        )
    return _checked(format), Path(path)
