"""Show a subject's stored findings again, with no streamdoctor."""

import argparse
import os
import sys

from benchmarks.survey.confirm.findings import NotConfirmed, confirm
from benchmarks.survey.confirm.server import bodies_for, body_path
from benchmarks.survey.results import load
from benchmarks.survey.subjects import every_subject


def main() -> None:
    subjects = every_subject()
    parser = argparse.ArgumentParser("python -m benchmarks.survey.confirm", description=__doc__)
    parser.add_argument("subject", choices=subjects, metavar="SUBJECT")
    parser.add_argument("scenario", nargs="?", metavar="SCENARIO", help="by default, all of them")
    options = parser.parse_args()

    subject = subjects[options.subject]
    result = load(subject)
    failures = result.failures if result else []
    chosen = [each for each in failures if options.scenario in (None, each.scenario)]
    if not chosen:
        sys.exit(f"{subject.name} has no such failure in its stored result")
    folder = bodies_for(subject.name, result.dialect)
    try:
        for finding, comparison in confirm(subject, result.dialect, chosen):
            print(f"{subject.title} {subject.version}, {finding.scenario}")
            print(f"  body  {os.path.relpath(body_path(folder, finding.scenario))}")
            print(f"  sent  {comparison.sent}")
            print(f"  got   {comparison.got}")
    except NotConfirmed as error:
        sys.exit(f"not confirmed: {error}")


main()
