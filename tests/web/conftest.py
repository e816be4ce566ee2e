"""One browser for all the tests of a page."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tabs(browser):
    """Opens tabs that share a profile. None may raise an error, run a script of a name's, or ask another host."""
    faults, context = [], browser.new_context(locale="en-GB")

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    def open_tab(address, width=1280, height=800):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", on_dialog)
        page.goto(address)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        return page

    context.set_default_timeout(60_000)
    with context:
        yield open_tab
    assert faults == []
