"""Open a built site in Chromium, for the page preview and the site's tests."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from playwright.sync_api import Browser, Page, sync_playwright

from tools.serve import site_server

DESKTOP = {"width": 1400, "height": 1000}
PHONE = {"width": 390, "height": 844}
A4_TEXT_AREA = {"width": 657, "height": 986}


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Serve a folder on a free local port, and give its address."""
    with site_server(folder, 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def chromium() -> Iterator[Browser]:
    """The browser named by CHROMIUM, else the one on PATH, else Playwright's own."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def visit(page: Page, url: str) -> None:
    """Load a page and wait until book.js has seen its mathematics typeset."""
    page.goto(url, timeout=120_000)
    page.wait_for_selector("html[data-ready]", state="attached", timeout=120_000)
