"""streamdoctor explain"""

import sys
from typing import Annotated

import typer

from streamdoctor.cli.options import complete_rule
from streamdoctor.model.errors import unknown


def explain(
    rule: Annotated[
        str | None,
        typer.Argument(
            metavar="[RULE|SCENARIO]",
            autocompletion=complete_rule,
            help="With none, list the rules.",
        ),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the whole reference as Markdown.")
    ] = False,
) -> None:
    """Say what a rule finds and how to mend it, or what a scenario sends and who sends it.

    \b
    streamdoctor explain response-unclosed
    streamdoctor explain index-absent
    """
    from streamdoctor.report import reference, scenarios
    from streamdoctor.rules.catalogue import RULES
    from streamdoctor.scenarios.shapes.catalogue import DESCRIBED

    names = [shape.name for shape in DESCRIBED]
    if not rule:
        sys.stdout.write(reference.page() if markdown else reference.listing())
    elif rule in RULES:
        sys.stdout.write(reference.manual(RULES[rule]))
    elif rule in names:
        sys.stdout.write(scenarios.manual(rule))
    else:
        raise unknown("rule", rule, [*RULES, *names])
