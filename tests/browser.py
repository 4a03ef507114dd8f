"""Chromium, for tests that use a page as a person would."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

NO_BACKGROUND_TRAFFIC = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "These tests need chromium on PATH."
    expect.set_options(timeout=120_000)  # only a failure waits so long, or a very busy machine
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=NO_BACKGROUND_TRAFFIC)


def card(page, id_):
    """The card of one clip, on the page of explore or of review."""
    shown = page.locator(".card .id").all_text_contents()
    return page.locator(".card").nth(shown.index(id_))


def type_label(page, id_, name):
    card(page, id_).click()
    page.locator("#label").fill(name)
    page.locator("#label").press("Enter")


def rename(page, old, new):
    page.locator("#rename").click()
    page.locator("#old-name").select_option(old)
    page.locator("#new-name").fill(new)
    page.locator("#new-name").press("Enter")


def download(page, folder, press):
    with page.expect_download() as started:
        press()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path
