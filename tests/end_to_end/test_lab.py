"""Notebook 01's opening in a real JupyterLab, started as `make lab` starts it: at the top of the project."""

import shutil

import browser
import nbformat
from playwright.sync_api import expect

from exemplars.cli import notebooks
from exemplars.experiments.parameters import NOTE
from exemplars.paths import bundled

SLOW_STEP = """import time
from exemplars.support.progress import progress
for _ in progress(range(5), "Waiting"):
    time.sleep(0.5)
print("All", "done")"""


@browser.needs_chromium
def test_a_renamed_and_edited_notebook_says_so_under_its_title_and_its_links_open(tmp_path):
    notebook = notebooks.read(notebooks.find(["01"])[0])
    opening, parameters = notebook.cells[0], next(cell for cell in notebook.cells if cell.cell_type == "code")
    opening.source += "\n\n[The settings](../docs/parameters.md)"
    parameters.source += "\nseed = 1\nsede = 1"
    begin = "import exemplars as ex\nex.begin(globals(), notebook='01', settings=False)"
    notebook.cells = [opening, parameters, *map(nbformat.v4.new_code_cell, (begin, SLOW_STEP))]
    shutil.copytree(bundled("docs"), tmp_path / "docs")
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / "notebooks/01.ipynb")
    with browser.jupyterlab(tmp_path) as visit:
        page = visit("notebooks/01.ipynb")
        page.evaluate("window.jupyterapp.shell.currentWidget.context.rename('mine.ipynb')")
        expect(browser.run_all(page).get_by_text("All done")).to_be_visible()
        expect(page.get_by_text("Did you mean 'seed'?")).to_be_visible()
        under_title = page.locator(".jp-Notebook h1").evaluate("title => getComputedStyle(title, '::after').content")
        assert under_title == f'"{NOTE} seed."'
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
        page.get_by_role("link", name="The settings").click()
        expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Parameters")
