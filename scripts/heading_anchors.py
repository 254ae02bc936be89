"""Put an anchor above each heading of the docs that something links to, and remove those that nothing needs.

GitHub and the book know the heading "Class outlier" as #class-outlier, and JupyterLab as #Class-outlier. With the
anchor, the first spelling opens the section in all three. Run this after you have added a link to a section.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ANCHOR = re.compile(r'^<a id="[\w-]+"></a>\n', re.M)
CODE_OR_HEADING = re.compile(r"^```(?s:.*?)^```|^#+ (?P<heading>.*)", re.M)


def linked_sections() -> dict[Path, set[str]]:
    """Each page, with those of its sections that a notebook or a page links to."""
    pages = [page for folder in ("", "data", "docs", "figures", "notebooks") for page in (ROOT / folder).glob("*.md")]
    texts = {page: page.read_text("utf-8") for page in pages}
    for notebook in (ROOT / "notebooks").glob("*.ipynb"):
        cells = json.loads(notebook.read_bytes())["cells"]
        texts[notebook] = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    sections = defaultdict(set)
    for path, text in texts.items():
        for target, section in re.findall(r"\]\(([^):#]*)#([^)]+)\)", text):
            sections[(path.parent / target).resolve() if target else path].add(section)
    return {page: sections[page] for page in pages}


def with_anchors(text: str, sections: set[str]) -> str:
    """The page with an anchor above the first heading of each of these sections, and with no other."""
    wanted = set(sections)

    def anchored(found: re.Match[str]) -> str:
        section = re.sub(r"[^\w -]", "", found["heading"] or "").lower().replace(" ", "-")
        if section not in wanted:
            return found[0]
        wanted.remove(section)
        return f'<a id="{section}"></a>\n{found[0]}'

    return CODE_OR_HEADING.sub(anchored, ANCHOR.sub("", text))


if __name__ == "__main__":
    for page, sections in linked_sections().items():
        page.write_text(with_anchors(page.read_text("utf-8"), sections), "utf-8", newline="\n")
