"""The explorer of explanations, when a slow first download is interrupted in JupyterLab."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import browser
import nbformat
import pytest
from playwright.sync_api import expect

pytestmark, open_notebook = browser.needs_chromium, browser.open_notebook
CELLS = (
    "import exemplars as ex",
    "from exemplars.widgets.explanations import ExplanationExplorer",
    "ExplanationExplorer(ex.Study('sms', ex.Settings(protocol='exact', small=True, explainers=['knn'])))",
)


@pytest.fixture
def downloading(tmp_path, monkeypatch):
    """Stands in for the hub, and never finishes sending a file. The event is set once a download has begun."""
    begun, over = threading.Event(), threading.Event()

    class SlowHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {"X-Repo-Commit": "a" * 40, "ETag": '"b"', "Content-Length": "100000"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            if "/resolve/" not in self.path:
                return self.send_error(404)
            self.do_HEAD()
            begun.set()
            with suppress(ConnectionError):
                while not over.wait(0.2):
                    self.wfile.write(b" ")

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowHub) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / ".hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield begun
        over.set()
        server.shutdown()


def test_an_interrupted_download_says_that_it_stopped(downloading, open_notebook, tmp_path):
    path = tmp_path / "cells.ipynb"
    cells, kernel = list(map(nbformat.v4.new_code_cell, CELLS)), {"name": "python3", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    page = open_notebook(str(path), "ex.Study(")
    message, status = page.get_by_label("Or type a message"), page.locator(".explanation-status")
    message.fill("a message that is not among the bundled ones")
    message.press("Enter")
    expect(status).to_contain_text("Working")
    assert downloading.wait(120)
    page.evaluate("void window.jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(status).to_contain_text("Stopped")
    message.fill("")
    message.press("Enter")
    expect(status).to_contain_text("Showing test item")
