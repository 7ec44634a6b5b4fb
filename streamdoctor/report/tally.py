"""Records to the summary and the exit code."""

from collections import Counter

from streamdoctor.model.records import (
    SEVERITIES,
    Difference,
    Finding,
    Gone,
    Problem,
    ProgramResult,
    Record,
    Result,
    Severity,
    Skipped,
    Summary,
    fails,
)

_PERCENTILES = (50, 90, 99)


class Tally:
    """With `fail_on` None, findings never fail the run."""

    def __init__(self, fail_on: Severity | None) -> None:
        self._fail_on = fail_on
        self._streams: set[tuple[str, int]] = set()
        self._kinds = Counter[str]()
        self._rules, self._dialects, self._models = Counter[str](), Counter[str](), Counter[str]()
        # A finding is counted under the dialect and model of the result before it.
        self._dialect = self._model = "unknown"
        self._first_token: list[float] = []

    def add(self, record: Record) -> None:
        match record:
            case Result() | ProgramResult():
                self._add_result(record)
            case Finding(accepted=True):
                self._kinds["accepted"] += 1
            case Finding(counted=False):
                self._kinds["uncounted"] += 1
            case Finding():
                self._kinds[record.severity] += 1
                self._rules[record.rule] += 1
                self._dialects[self._dialect] += 1
                self._models[self._model] += 1
            case Difference() | Gone() | Problem() | Skipped():
                self._kinds[record.type] += 1

    def summary(self) -> Summary:
        times = sorted(self._first_token)
        # By nearest rank, so that each is a time that was measured.
        percentiles = {f"p{p}": times[(p * len(times) - 1) // 100] for p in _PERCENTILES if times}
        return Summary(
            streams=len(self._streams),
            errors=self._kinds["error"],
            warnings=self._kinds["warning"],
            differences=self._kinds["difference"],
            infos=self._kinds["info"],
            uncounted=self._kinds["uncounted"],
            skipped=self._kinds["skipped"],
            problems=self._kinds["problem"],
            runs=self._kinds["run"],
            accepted=self._kinds["accepted"],
            gone=self._kinds["gone"],
            by_rule=dict(self._rules.most_common()),
            by_dialect=dict(self._dialects.most_common()),
            by_model=dict(self._models.most_common()),
            time_to_first_token=percentiles or None,
        )

    def exit_code(self) -> int:
        if self._kinds["problem"] or not self._streams:
            return 2
        failing = (s for s in SEVERITIES if self._fail_on and fails(s, self._fail_on))
        return int(any(self._kinds[kind] for kind in ("difference", *failing)))

    def add_stream(self, source: str, index: int) -> bool:
        """Whether it is new."""
        is_new = (source, index) not in self._streams
        self._streams.add((source, index))
        return is_new

    def _add_result(self, result: Result | ProgramResult) -> None:
        is_new = self.add_stream(result.source, result.index)
        self._dialect, self._model = result.dialect or "unknown", "unknown"
        self._kinds["run"] += isinstance(result, ProgramResult)
        if isinstance(result, Result):
            self._model = result.model or "unknown"
            if is_new and result.timing and result.timing.time_to_first_token is not None:
                self._first_token.append(result.timing.time_to_first_token)
