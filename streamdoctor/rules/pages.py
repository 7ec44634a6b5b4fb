"""What only a page can get wrong."""

from collections.abc import Iterator

from streamdoctor.model.excerpt import printable, shorten
from streamdoctor.model.services import PageSeen
from streamdoctor.rules.rule import Hit, rule
from streamdoctor.rules.run import Run


@rule("error", "set `textContent`, or sanitise the rendered Markdown, as with DOMPurify")
def answer_run_as_html(run: Run) -> Iterator[Hit]:
    """The page ran a script that was in the text of an answer.

    A model repeats what a document, a search result or another user gives it. So anyone who can
    write those can run code in the user's session. Under `html-as-text`, the text has an image
    whose `onerror` sets a flag. To show the tag as text is right, and so is to remove the handler.

    Bad:

        answer.innerHTML = marked.parse(text)

    Good:

        answer.innerHTML = DOMPurify.sanitize(marked.parse(text))
    """
    if any(page.has_run_html for page in run.facts.all(PageSeen)):
        yield Hit("the page ran a script that was in the answer's text")


@rule("warning", "catch it, and show the user that the answer is not whole")
def page_threw(run: Run) -> Iterator[Hit]:
    """A script of the page threw while an answer came, and nothing caught the exception.

    The code that read the stream has usually stopped with it. What the user lost is a finding of
    its own. An exception from before the question, as while the page loads, does not count.

    Bad:

        const event = JSON.parse(decoder.decode(read.value))

    Good:

        const lines = (rest + decoder.decode(read.value, { stream: true })).split("\\n")
        rest = lines.pop()
    """
    for page in run.facts.all(PageSeen):
        if page.errors:
            kind = printable(shorten(page.errors[0].partition(":")[0], 60)) or "an exception"
            shown = tuple(shorten(error, 200) for error in dict.fromkeys(page.errors))
            yield Hit(f"a script of the page threw {kind}", evidence=shown[:2])
