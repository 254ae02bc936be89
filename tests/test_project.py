"""The docs' code runs, and their links and public names are right."""

import pkgutil
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest

import exemplars as ex

ROOT = Path(__file__).parents[1]
PAGES = sorted(page for folder in ("", "data", "docs", "figures") for page in (ROOT / folder).glob("*.md"))
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


WITH_CODE = [page for page in PAGES if snippets(page) and page.name != "commands.md"]  # test_cli.py runs that one


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    registered, namespace = [(r, dict(r)) for r in (ex.EXPLAINERS, ex.METRICS, ex.DATASETS)], {"__name__": "docs"}
    try:
        for snippet in snippets(page):
            exec(snippet, namespace)
    finally:
        for registry, before in registered:
            registry.clear()
            registry.update(before)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert section in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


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
