"""JUnit XML: a test case for each check, and an error for each input that could not be done."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from streamdoctor.model.excerpt import printable
from streamdoctor.model.records import Problem, Summary
from streamdoctor.report.checklist import Checklist, ChecklistItem, problem_text


class Writer(Checklist):
    def write(self, summary: Summary) -> None:
        name = "streamdoctor.diff" if self.context.is_diff else "streamdoctor.replay"
        if self.context.checks:
            name = "streamdoctor.check"
        cases = [*map(self._case, self.checks), *map(_error_case, self.problems)]
        counts = {
            "tests": str(len(cases)),
            "failures": str(sum(case.find("failure") is not None for case in cases)),
            "errors": str(len(self.problems)),
        }
        root = Element("testsuites", counts, name="streamdoctor")
        skipped = sum(case.find("skipped") is not None for case in cases)
        suite = SubElement(root, "testsuite", counts, name=name, skipped=str(skipped))
        for case in cases:
            case.set("classname", name)
            suite.append(case)
        if self.effects:
            SubElement(suite, "system-out").text = "\n".join(self.effects)
        indent(root)
        # ASCII with character references is the same in whatever encoding the output has.
        body = tostring(root, encoding="us-ascii").decode()
        self.out.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n')

    def _case(self, check: ChecklistItem) -> Element:
        case = Element("testcase", name=check.name)
        remarks = self.remarks([check])
        # Many readers show only a case's first failure, so one holds them all.
        if failing := [remark for remark in remarks if remark.level == "error"]:
            message = "; ".join(f"{remark.rule}: {remark.message}" for remark in failing[:5])
            failure = SubElement(case, "failure", type=failing[0].rule, message=message)
            failure.text = "\n\n".join(remark.text for remark in failing)
        elif check.is_in_unknown_dialect:
            SubElement(case, "skipped", message="not checked: the dialect is not known")
        notes = [remark.text for remark in remarks if remark.level != "error"]
        if notes:
            SubElement(case, "system-out").text = "\n\n".join(notes)
        return case


def _error_case(problem: Problem) -> Element:
    case = Element("testcase", name=printable(problem.source) or "streams")
    error = SubElement(case, "error", type="problem", message=printable(problem.message))
    error.text = problem_text(problem)
    return case
