"""Survey the libraries, and write docs/frameworks.md: python -m benchmarks.survey"""

import argparse
import sys

from benchmarks.survey import results
from benchmarks.survey.page import PAGE, page
from benchmarks.survey.subjects import every_subject


def main() -> None:
    subjects = every_subject()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUBJECT", help="by default, all of them")
    parser.add_argument("--page", action="store_true", help="only write the page again")
    options = parser.parse_args()
    for name in options.names:
        if name not in subjects:
            parser.error(f"no subject is named {name}; choose from {', '.join(subjects)}")

    if not options.page:
        for name in options.names or subjects:
            try:
                result = results.check(subjects[name])
            except results.CheckFailed as error:
                sys.exit(f"{name} could not be checked:\n{error}")
            results.save(subjects[name], result)
            print(f"{name}: {len(result.findings)} findings in {len(result.scenarios)} scenarios")
    PAGE.write_text(page(), "utf-8")


main()
