"""`check --repro`: a folder for each cause."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from streamdoctor.cli.output import note
from streamdoctor.model.errors import StreamdoctorError, reason
from streamdoctor.model.records import Finding, Record
from streamdoctor.report.causes import causes_of
from streamdoctor.report.repro import bug_report, test_source
from streamdoctor.runner.checking import Check
from streamdoctor.runner.repro.making import Reproducer
from streamdoctor.runner.subject import Tried


class Repros:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise StreamdoctorError(f"--repro: {folder} is no folder")
        self._folder = folder
        self._runs: dict[tuple[str | None, int], Tried] = {}
        self._names: set[str] = set()

    def keep(self, tried: Tried) -> None:
        self._runs[tried.seen.ran.fault, tried.seen.ran.index or 0] = tried

    def written_after(self, records: Iterable[Record], check: Check) -> Iterator[Record]:
        findings = []
        for record in records:
            if isinstance(record, Finding) and record.counted and not record.is_gap:
                findings.append(record)
            yield record
        if causes := causes_of(findings):
            with Reproducer.of(check, test_source) as reproducer:
                for cause in causes:
                    self._write(cause.first, reproducer)

    def _write(self, finding: Finding, reproducer: Reproducer) -> None:
        name = self._new_name(finding)
        folder = self._folder / name
        if folder.exists():
            # Its test may have been edited since.
            note(f"{folder} is kept as it is; remove it to have it written again")
            return
        function = name.replace("-", "_")
        test_path = folder / f"test_{function}.py"
        repro = reproducer.repro(finding, self._runs[finding.fault, finding.index], test_path)
        try:
            folder.mkdir(parents=True)
            (folder / "report.md").write_text(bug_report(repro), "utf-8", "replace")
            if repro.test:
                test_path.write_text(test_source(repro.test, function), "utf-8")
        except OSError as error:
            raise StreamdoctorError(f"cannot write {folder}: {reason(error)}") from None
        if repro.test is None:
            note(f"wrote {folder}, with no test, since {repro.why_no_test}")
        elif effects := repro.test.effects:
            until = "until you edit it to say ACCEPT_EFFECTS = True"
            note(f"wrote {folder}; the command {effects[0]}, so its test is skipped {until}")
        else:
            note(f"wrote {folder}")

    def _new_name(self, finding: Finding) -> str:
        # A project may well live with a warning, so its test must be easy to leave out.
        lead = "" if finding.severity == "error" else "warning-"
        first = name = re.sub(r"[^a-z0-9]+", "-", f"{lead}{finding.rule}-under-{finding.fault}")
        for number in range(2, len(self._names) + 2):
            if name in self._names:
                name = f"{first}-{number}"
        self._names.add(name)
        return name
