import pytest

from benchmarks.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if that logs anything, throws or makes a request."""
    pages, noise = [], []

    def visit(path, address="", **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", noise.append)
        page.on("request", lambda r: r.is_navigation_request() or noise.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert noise == []
