"""The slides are made from the notebooks, put each question before its answer, and work offline."""

import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from browser import CHROMIUM, needs_chromium
from bs4 import BeautifulSoup
from course import ASSIGNMENTS, needs_extra
from playwright.sync_api import sync_playwright

pytestmark = [needs_extra, pytest.mark.xdist_group("slides")]
NOTEBOOKS = ASSIGNMENTS.parent / "notebooks"
CLASS = ["01", "02", "03", "06", "07"]


def build(folder, *flags):
    """As `make slides` does."""
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-b", "revealjs", *flags, ASSIGNMENTS / "slides", folder]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    done = build(folder)
    assert done.returncode == 0, done.stderr
    return folder / "index.html"


def test_each_notebooks_question_comes_before_its_answer_and_has_notes(deck):
    parts = BeautifulSoup(deck.read_text("utf-8"), "html.parser").select(".slides > section:has(h2)")
    minutes = 0
    for number, part in zip(CLASS, parts, strict=True):
        opening = nbformat.read(next(NOTEBOOKS.glob(f"{number}_*.ipynb")), 4).cells[0].source
        question, answer = (re.search(rf"\*\*{name}\.\*\* ([\w ]*)", opening)[1] for name in ("Question", "Answer"))
        slides = part.select("section")
        assert question in slides[0].text
        (closing,) = [slide for slide in slides[-2:] if slide.h3.text == f"What notebook {number} finds"]
        assert answer in closing.text
        for slide in slides:
            if slide.h2 or slide.h3.text.endswith("?"):
                assert "Likely answers" in slide.aside.text and "Draw out" in slide.aside.text
        minutes += int(re.search(r"Allow (\d+) minutes", slides[0].aside.text)[1])
    assert minutes == 90


def test_the_slides_follow_a_changed_notebook_and_a_lost_tag_fails_the_build(tmp_path):
    for number in CLASS:
        shutil.copy(next(NOTEBOOKS.glob(f"{number}_*.ipynb")), tmp_path)
    (path,) = tmp_path.glob("01_*.ipynb")
    text = (
        path.read_text("utf-8").replace("**Answer.** ", "**Answer.** Newly found. ").replace("slide-loss-curves", "x")
    )
    path.write_text(text, "utf-8")
    done = build(tmp_path / "slides", "--keep-going", "-D", f"notebooks={tmp_path}")
    assert done.returncode and "No cell of notebook 01 has the tag slide-loss-curves" in done.stderr
    assert "Newly found." in (tmp_path / "slides/index.html").read_text("utf-8")


@needs_chromium
def test_offline_every_formula_is_set_and_every_slide_fits(deck):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        page = browser.new_page(offline=True)
        page.set_default_timeout(120_000)
        failed = []
        page.on("requestfailed", lambda request: failed.append(request.url))
        page.goto(deck.as_uri())
        page.evaluate("MathJax.startup.promise")
        page.wait_for_function("Reveal.isReady()")
        assert page.locator(".math").count() == page.locator(".math > mjx-container").count() > 10
        assert page.locator("mjx-merror").count() == 0
        assert page.locator("td.fragment").count() > 10 and page.locator(".fragment.visible").count() == 0
        too_big = page.evaluate("""Reveal.getSlides().filter(slide => {
            const {h, v} = Reveal.getIndices(slide);
            Reveal.slide(h, v);
            return slide.scrollHeight > 720 || slide.scrollWidth > 1280;
        }).map(slide => slide.firstElementChild.textContent)""")
        assert too_big == [] and failed == []
