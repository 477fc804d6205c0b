"""Headless Chromium, for the tests of pages. Import both fixtures to use `open_page`."""

import shutil

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, _NAMES)), None)):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def open_page(browser):
    """Returns a page showing a file. The test fails on any error or request for another file."""
    pages, troubles = [], []

    def show(path, fragment="", **device):
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", troubles.append)
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("request", lambda asked: asked.is_navigation_request() or troubles.append(asked))
        page.goto(path.as_uri() + fragment)
        return page

    yield show
    for page in pages:
        page.close()
    assert not troubles
