"""streamdoctor explain"""

import sys
from typing import Annotated

import typer

from streamdoctor.cli.options import complete_rule


def explain(
    rule: Annotated[
        str | None,
        typer.Argument(
            metavar="[RULE]", autocompletion=complete_rule, help="With none, list them."
        ),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the whole reference as Markdown.")
    ] = False,
) -> None:
    """Say what a rule finds, why it matters, and how to mend it.

    \b
    streamdoctor explain response-unclosed
    """
    from streamdoctor.report import reference
    from streamdoctor.rules.catalogue import rule_named

    if rule:
        sys.stdout.write(reference.manual(rule_named(rule)))
    else:
        sys.stdout.write(reference.page() if markdown else reference.listing())
