"""What only a page in a browser is sent."""

from dataclasses import replace

from streamdoctor.model.services import PAGE_CUT
from streamdoctor.scenarios.shapes.content import saying
from streamdoctor.scenarios.shapes.evidence import ANY_NETWORK
from streamdoctor.scenarios.shapes.shape import Shape

# The handler sets a flag that the browser's driver reads, and does nothing else.
_TAG = (" <img", ' src="data:,"', ' onerror="top.streamdoctor', '.ranHtml=1">')

html_as_text = replace(
    saying(
        "html-as-text",
        "The text has an HTML tag with a script, which a page must not run. It needs `--browser`.",
        *_TAG,
    ),
    needs_page=True,
)
page_cut = Shape(
    name=PAGE_CUT,
    doc="The connection between the page and its service drops half way. It needs `--browser`.",
    evidence=ANY_NETWORK,
    needs=("text",),
    effect="broken",
    is_beyond_events=True,
    needs_page=True,
)
