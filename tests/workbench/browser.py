"""Chromium, with no network."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

VIEWS = ["Graph", "Memory", "Steps", "Rules", "IR", "Kernels"]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(offline=True, viewport={"width": 1280, "height": 760})
        browser.close()


@contextlib.contextmanager
def opened(context, path):
    """Fails if the page logs anything, throws, or asks for another file."""
    page, faults = context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not faults, faults


def show(page, view):
    page.get_by_role("tab", name=view, exact=True).click()
    return page.get_by_role("tabpanel", name=view, exact=True)
