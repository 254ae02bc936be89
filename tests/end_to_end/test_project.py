"""The docs' code runs, and their links and public names are right."""

import json
import pkgutil
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest

import exemplars as ex

ROOT = Path(__file__).parents[2]
PAGES = sorted(page for folder in ("", "data", "docs", "figures") for page in (ROOT / folder).glob("*.md"))
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


WITH_CODE = [page for page in PAGES if snippets(page) and page.name != "commands.md"]  # test_cli.py runs that one


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    registered, namespace = (
        [(r, dict(r)) for r in (ex.EXPLAINERS, ex.METRICS, ex.DATASETS, ex.MODELS)],
        {"__name__": "docs"},
    )
    try:
        for snippet in snippets(page):
            exec(snippet, namespace)
    finally:
        for registry, before in registered:
            registry.clear()
            registry.update(before)


def markdown(path):
    """A page's text, or that of a notebook's Markdown cells, without code."""
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        text = "\n".join(
            "".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"
        )
    return re.sub(r"```.*?```", "", text, flags=re.S)


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", markdown(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", markdown(path), re.M)
            if path.suffix != ".ipynb":  # Jupyter keeps a heading's case and punctuation
                headings = [re.sub(r"[^\w -]", "", text).lower() for text in headings]
            assert section in [text.replace(" ", "-") for text in headings]


def test_every_public_name_exists_and_the_notebooks_import_no_other():
    rows = re.findall(r"^\| `(exemplars[\w.]*)` \|(.*)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
    public = {f"{module}.{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert all(pkgutil.resolve_name(name) is not None for name in public)
    imports = (re.findall(r"from (exemplars[\w.]*) import ([\w, ]+)", path.read_text("utf-8")) for path in NOTEBOOKS)
    used = {f"{module}.{name.split()[0]}" for module, names in chain(*imports) for name in names.split(",")}
    assert len(used) > 20 and used - public - {module for module, _ in rows} == set()


def test_metrics_and_the_command_line_start_without_torch():
    code = "import sys, exemplars.cli, exemplars.metrics; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
