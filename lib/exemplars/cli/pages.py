"""Executed notebooks as linked HTML pages."""

import re
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter

from exemplars.cli.notebooks import drop_widgets

_INDEX = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>exemplars</title>
<style>body {{ font: 17px/1.6 system-ui, sans-serif; max-width: 46em; margin: 3em auto; padding: 0 1em }}
dt {{ margin-top: 1em; font-weight: bold }} dd {{ margin: 0 }}</style></head>
<body><h1>Example-based explanations and class outliers</h1><dl>{entries}</dl></body></html>
"""


def write_pages(out: Path) -> Path:
    """Write a page for each notebook in `out/notebooks/` to `out/html/`, and return the path of their index."""
    folder, paths = out / "html", sorted((out / "notebooks").glob("*.ipynb"))
    folder.mkdir(exist_ok=True)
    entries = []
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        opening = next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")
        heading, question = re.match(r"# (.*)", opening), re.search(r"\*\*Question\.\*\* (.*?)(\n\n|$)", opening, re.S)
        title = heading[1] if heading else path.stem
        entries.append(f'<dt><a href="{escape(path.stem)}.html">{escape(title)}</a></dt>')
        entries.append(f"<dd>{escape(question[1])}</dd>" if question else "")
        _prepare(notebook, {other.stem for other in paths})
        page, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": title}})
        (folder / f"{path.stem}.html").write_text(page, encoding="utf-8")
    (folder / "index.html").write_text(_INDEX.format(entries="".join(entries)), encoding="utf-8")
    return folder / "index.html"


def _prepare(notebook: Any, pages: set[str]) -> None:
    """Point links at pages, give each figure its alt text, and drop the widgets."""
    drop_widgets(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            link = r"\[([^\]]+)\]\((\w+)\.ipynb\)"
            cell.source = re.sub(link, lambda m: f"[{m[1]}]({m[2]}.html)" if m[2] in pages else m[1], cell.source)
        elif cell.cell_type == "code":
            for output in cell.outputs:
                if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):  # nbconvert does not read it
                    source = f"data:image/png;base64,{output.data['image/png']}"
                    output.data = {"text/html": f'<img alt="{escape(alt)}" style="max-width: 100%" src="{source}">'}
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell("[All notebooks](index.html)"))
