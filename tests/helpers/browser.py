"""What the tests in a real browser share: Chromium, and a notebook open in JupyterLab."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import urlopen

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from exemplars.cli import notebooks

NAMES = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
needs_chromium = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH")
expect.set_options(timeout=120_000)


@pytest.fixture
def open_notebook(tmp_path):
    """Runs a notebook's opening cells and the cell that holds `marker`, by default at the small setting."""

    def open_one(number, marker, small=True):
        notebook = nbformat.read(notebooks.find([number])[0], as_version=4)
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        sources = [code[0], f"small = {small}", code[1], next(source for source in code if marker in source)]
        notebook.cells = list(map(nbformat.v4.new_code_cell, sources))
        nbformat.write(notebook, tmp_path / "explorer.ipynb")
        return run_all(visit("explorer.ipynb"))

    with jupyterlab(tmp_path) as visit:
        yield open_one


def run_all(page):
    page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
    return page


@contextmanager
def jupyterlab(root):
    """A server in this folder, and a function that opens one of its notebooks and returns the page."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, token = f"http://127.0.0.1:{port}", secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", f"--IdentityProvider.token={token}"]
    options += ["--expose-app-in-browser", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    private = {name: str(root / ".lab") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")}
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=root, env=os.environ | private)

    def visit(name):
        page.goto(f"{address}/lab/tree/{name}?token={token}")
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
        return page

    try:
        for _ in range(600):
            try:
                urlopen(f"{address}/api").close()
                break
            except OSError:
                time.sleep(0.1)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
            page = browser.new_page(viewport={"width": 1300, "height": 2400})
            page.set_default_timeout(120_000)
            yield visit
    finally:
        server.terminate()
        server.wait()
