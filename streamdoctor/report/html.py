"""The page of a `check`: an overview, and every scenario's run."""

from typing import TextIO

from streamdoctor.model.public import public_command
from streamdoctor.model.records import Finding, Problem, ProgramResult, Record, Summary
from streamdoctor.probes.python import masking
from streamdoctor.report.page import Page
from streamdoctor.report.writer import BaseWriter, Context


class Writer(BaseWriter):
    def __init__(self, out: TextIO, context: Context) -> None:
        super().__init__(out, context)
        title = public_command(masking.masked_text(context.checks or ""))
        self._page = Page(fail_on=context.fail_on or "error", checks=title)
        self._scenarios: dict[tuple[str | None, int], list[Record]] = {}

    def add(self, record: Record) -> None:
        if isinstance(record, Problem):
            self._page.add(record)
        elif isinstance(record, ProgramResult | Finding):
            self._scenarios.setdefault((record.fault, record.index), []).append(record)

    def finish(self, summary: Summary) -> None:
        assert self.context.entry_of
        for scenario, records in self._scenarios.items():
            self._page.add(self.context.entry_of(scenario, records))
        self.out.buffer.writelines(self._page.blocks())
