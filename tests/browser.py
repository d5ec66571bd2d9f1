"""Headless Chromium, and a study's web servers for it to visit."""

import contextlib
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 180_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def open_page(width=1400, height=900):
    """A page that can reach only files and this machine. Skips the test without Chromium."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_MS)
        page.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), lambda route: route.abort())
        # Dagster invites each new browser to its community, in a dialog that covers the page.
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda skip: skip.click())
        yield page
        browser.close()


@contextlib.contextmanager
def serve_ui(study):
    """`traplake ui` on free ports. Yields the address of `Dagster` and of `MLflow`."""
    command = [sys.executable, "-m", "traplake", "ui", study, "--dagster-port", "0", "--mlflow-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield dict(process.stdout.readline().strip().split(": ") for _ in range(2))
        finally:
            process.terminate()
