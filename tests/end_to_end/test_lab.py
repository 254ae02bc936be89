"""Notebook 01's opening in a real JupyterLab, started as `make lab` starts it: at the top of the project."""

import runpy
import shutil
from pathlib import Path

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
def test_a_renamed_and_edited_notebook_says_so_under_its_title_and_its_links_open(tmp_path, monkeypatch):
    monkeypatch.delenv("EXEMPLARS_OUT")
    notebook = notebooks.read(notebooks.find(["01"])[0])
    opening, parameters = notebook.cells[0], next(cell for cell in notebook.cells if cell.cell_type == "code")
    opening.source += "\n\n[A late term](../docs/glossary.md#tracin)"
    parameters.source += "\nseed = 1\nsede = 1\nsubsets = 50"
    begin = "import exemplars as ex\nex.begin(globals(), notebook='01')"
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
        assert under_title == f'"{NOTE} seed, subsets."'
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
        assert [path.name[:20] for path in tmp_path.glob("notebooks/runs/*")] == ["01-seed=1-subsets=50"]
        assert list(tmp_path.glob("notebooks/runs/*/figures/01.parameters.json"))  # nothing is held back here
        page.get_by_role("link", name="A late term").click()
        expect(page.locator(".jp-MarkdownViewer [data-jupyter-id='TracIn']")).to_be_in_viewport(timeout=30_000)
        expect(page.locator(".jp-MarkdownViewer h1")).not_to_be_in_viewport()


def test_every_linked_section_has_the_anchor_that_jupyterlab_needs():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/heading_anchors.py"))
    texts = {page: (page.read_text("utf-8"), sections) for page, sections in script["linked_sections"]().items()}
    stale = [page.name for page, (text, sections) in texts.items() if script["with_anchors"](text, sections) != text]
    assert stale == [], "run: python scripts/heading_anchors.py"
