"""Survey the libraries, and write docs/frameworks.md: python -m benchmarks.survey"""

import argparse
import sys
from dataclasses import replace

from benchmarks.survey import results
from benchmarks.survey.confirm.findings import NotConfirmed, confirm
from benchmarks.survey.kinds import KindMissing
from benchmarks.survey.page import PAGE, page
from benchmarks.survey.subjects import Subject, every_subject


def main() -> None:
    subjects = every_subject()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUBJECT", help="by default, all of them")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--confirm", action="store_true", help="start from the stored findings")
    steps.add_argument("--page", action="store_true", help="only write the page again")
    options = parser.parse_args()
    for name in options.names:
        if name not in subjects:
            parser.error(f"no subject is named {name}; choose from {', '.join(subjects)}")

    problems = []
    for name in [] if options.page else options.names or subjects:
        try:
            survey(subjects[name], is_checked=options.confirm)
        except (results.CheckFailed, NotConfirmed) as error:
            problems.append(f"error: {error}")
    if problems:
        sys.exit("\n".join(problems))
    try:
        PAGE.write_text(page(), "utf-8")
    except KindMissing as error:
        sys.exit(f"error: {error}")


def survey(subject: Subject, is_checked: bool) -> None:
    stored = results.load(subject) if is_checked else None
    result = stored or results.check(subject)
    results.save(subject, result)
    confirmed = {
        finding: replace(finding, confirmed=comparison.got)
        for finding, comparison in confirm(subject, result.dialect, result.failures)
    }
    findings = tuple(confirmed.get(finding, finding) for finding in result.findings)
    results.save(subject, replace(result, findings=findings))
    print(f"{subject.name}: {len(result.scenarios)} scenarios, {len(confirmed)} failures")


main()
