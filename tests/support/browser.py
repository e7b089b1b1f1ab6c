"""A real browser, and the console as an operator uses it."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.servers import PATIENCE_S

KEYS = {"confirm": "c", "false_reject": "f", "escape": "e"}

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_LOOPBACK = ("127.0.0.1", "localhost", None)  # a blob has no host


@contextmanager
def chromium():
    """While it runs, Playwright holds this thread's event loop, so `asyncio.run` fails on it."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "the console's tests need chromium on PATH"
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def strict_page(browser, **options):
    """A page that fails on a script's error, a breach of its policy or a request to elsewhere."""
    faults = []

    def on_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        if urlsplit(request.url).hostname not in _LOOPBACK:
            faults.append(request.url)

    options = {"viewport": {"width": 1440, "height": 900}, "locale": "en-GB"} | options
    with browser.new_context(**options) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", on_message)
        page.on("request", on_request)
        try:
            yield page
        finally:
            assert not faults


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with strict_page(browser) as page:
        yield page


def open_console(page, url, view="lines", token=None, **fields):
    page.goto("about:blank")
    page.goto(f"{url}/#{view}?{urlencode(fields)}")
    if token:
        page.get_by_label("A token with the role read").fill(token)
        page.keyboard.press("Enter")
    expect(page.get_by_role("navigation", name="Pages")).to_be_visible()


def part_on_show(page):
    """The id of the open part, once its keys work."""
    return page.locator("#part[open]:not(.loading) h2 .id").text_content()


def mark(page, name):
    """Review the open part by its key, and return once that is stored."""
    with page.expect_response(lambda response: response.request.method == "POST") as stored:
        page.keyboard.press(KEYS[name])
    assert stored.value.ok, stored.value.text()


def review_parts(page, url, line, marks):
    """Find each part by its id, open it and press the key of its mark."""
    open_console(page, url, "parts", line=line)
    for part_id, name in marks.items():
        card = page.locator(".card").filter(has=page.get_by_title(part_id, exact=True))
        for _ in range(PATIENCE_S):  # the console is a moment behind the line
            page.goto(f"{url}/#lines")
            with page.expect_response(lambda response: "text=" in response.url) as found:
                page.goto(
                    f"{url}/#parts?{urlencode({'line': line, 'show': 'all', 'text': part_id})}"
                )
            if any(part["part_id"] == part_id for part in found.value.json()["parts"]):
                break
            page.wait_for_timeout(1000)
        card.first.press("Enter")
        assert part_on_show(page) == part_id
        mark(page, name)
