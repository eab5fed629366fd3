import itertools
import shutil
from pathlib import Path

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")


@pytest.fixture(scope="module")
def chromium():
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        pytest.skip(f"none of {', '.join(BROWSERS)} is on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium, tmp_path):
    """`open_page(html_or_path, width=, dark=)` gives a Playwright page. Any request, error or dialog fails the test."""
    faults, pages, numbers = [], [], itertools.count()

    def opened(source, *, width=1200, dark=False):
        if not isinstance(source, Path):
            html, source = source, tmp_path / f"page-{next(numbers)}.html"
            source.write_text(html, "utf-8")
        address = source.resolve().as_uri()
        page = chromium.new_page(
            viewport={"width": width, "height": 900}, color_scheme="dark" if dark else "light", offline=True
        )
        pages.append(page)
        page.on("request", lambda request: request.url == address or faults.append(f"request for {request.url}"))
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog {dialog.message}"), dialog.dismiss()))
        page.goto(address)
        assert not faults
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults
