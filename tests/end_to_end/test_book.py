"""The book, opened from the disk in a real browser that has no network."""

import ast
import contextlib
import io
import re
from itertools import pairwise
from urllib.parse import quote, unquote, urlsplit

import browser
import pytest
import readable
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from exemplars.cli import main, notebooks
from exemplars.paths import bundled

pytestmark = [browser.needs_chromium, pytest.mark.xdist_group("book")]
CHAPTERS = [f"{path.stem}.html" for path in notebooks.find([])]
PAGES = ["index.html", *CHAPTERS, *(f"docs/{path.stem}.html" for path in sorted(bundled("docs").glob("*.md")))]
PAGES += ["CHANGELOG.html", "data/README.html", "figures/README.html", "search.html"]


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    with contextlib.redirect_stderr(io.StringIO()) as warnings:
        assert main(["book", "--out", str(folder)]) == 0
    assert warnings.getvalue() == ""
    return folder


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser.CHROMIUM, args=["--disable-background-networking"])


@pytest.fixture
def page(chromium):
    page, asked = chromium.new_page(viewport={"width": 1366, "height": 768}, offline=True), []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert [url for url in asked if not url.startswith(("file:", "data:"))] == []


@pytest.mark.parametrize("name", PAGES)
def test_with_no_network_a_page_can_be_read_in_both_themes_on_a_phone_and_a_laptop(book, page, name):
    assert readable.faults(page, book / name) == []


@pytest.mark.parametrize("name", ["index.html", "06_correctness.html", "docs/results.html"])
def test_each_theme_also_reads_at_the_other_width(book, page, name):
    assert readable.faults(page, book / name, readable.THE_OTHER_PAIRS) == []


def test_faint_and_loose_labels_would_be_noticed(book, page):
    spoilt = ".label {position: static !important; color: #222 !important}"
    found = str(readable.faults(page, book / "06_correctness.html", [(readable.PHONE, "dark")], spoilt))
    assert "color-contrast" in found and "labels lost" in found


def test_the_reference_has_every_public_name_with_its_parameters(book):
    reference = BeautifulSoup((book / "docs/reference.html").read_text("utf-8"), "html.parser").article
    rows = re.findall(r"^\| `(exemplars[\w.]*)` \|(.*)", bundled("docs/api.md").read_text("utf-8"), re.M)
    public = [f"{module}.{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)]
    text = reference.text
    assert len(public) > 100 and [name for name in public if name not in text] == []
    entry = reference.find(id="exemplars.begin").parent.text
    assert all(part in entry for part in ("Parameters", "prose_describes_defaults", "Returns", ">>>"))


@pytest.mark.parametrize(("path", "following"), list(pairwise(notebooks.find([]))), ids=lambda path: path.stem)
def test_next_in_a_notebooks_text_and_the_next_button_follow_the_numbers(book, path, following):
    page = BeautifulSoup((book / f"{path.stem}.html").read_text("utf-8"), "html.parser")
    assert page.select_one("a.right-next")["href"] == f"{following.stem}.html"
    last_line = notebooks.read(path).cells[-1].source.strip().splitlines()[-1]
    assert re.findall(r"\((\w+\.ipynb)\)", last_line)[:1] == [following.name]


def test_a_reader_finds_the_previous_page_the_docs_the_credits_and_search(book, page):
    page.goto((book / CHAPTERS[2]).as_uri())
    page.locator("a.left-prev").click()
    expect(page).to_have_url((book / CHAPTERS[1]).as_uri())
    solution = page.locator("article details").first
    expect(solution.locator("pre").first).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre").first).to_be_visible()
    page.locator(".bd-sidebar-primary a[href$='docs/troubleshooting.html']").click()
    page.get_by_role("link", name="credits and terms").last.click()
    for credit in ("Almeida", "Krizhevsky", "Kohavi", "CC BY 4.0"):
        expect(page.locator("article")).to_contain_text(credit)
    page.locator("button.search-button__button:visible").first.click()
    page.keyboard.type("TracIn")
    page.keyboard.press("Enter")
    expect(page.locator(f"ul.search a[href*='{CHAPTERS[1]}']").first).to_be_visible()


def test_the_sidebar_has_its_parts_and_every_page_once(book):
    sidebar = BeautifulSoup((book / "index.html").read_text("utf-8"), "html.parser").select_one(".bd-docs-nav")
    parts = {
        caption.text: [link["href"] for link in caption.find_next_sibling("ul").select("a")]
        for caption in sidebar.select("p.caption")
    }
    numbers = {caption: " ".join(page.partition("_")[0] for page in pages) for caption, pages in parts.items()}
    assert numbers["The paper"] == "01 02 03 04 05 06 07 07b" and numbers["Anchors"] == "09 10 10b"
    assert re.fullmatch("07c .* 08c", numbers["Beyond the paper"]) and "Notebooks" not in parts
    assert numbers["Your own work"] == "11 12 13"
    listed = [page for pages in parts.values() for page in pages]
    assert len(listed) == len(set(listed)) and {*CHAPTERS, "docs/glossary.html", "CHANGELOG.html"} <= set(listed)


SEARCHES = {
    "02_explainers": ["IF", "DATAMODELS", "influence functions"],
    "05_distinguishability": ["overlap"],
    "docs/assignments": ["grading", "homework"],
    "docs/citing": ["citation", "How do I cite this?", "license", "licence"],
    "docs/commands": ["install", "GPU?", "Windows"],
    "docs/extending": ["custom explainer", "plug-in"],
    "docs/files": ["wrong labels", '"wrong labels"', "mislabeled", "mislabelled", "Excel"],
    "docs/glossary": ["IF", "overlap"],
    "docs/models": ["pytorch", "GridSearchCV", "sklearn"],
    "docs/troubleshooting": ["out of memory", "error"],
}


@pytest.mark.parametrize(("query", "name"), [(query, name) for name in SEARCHES for query in SEARCHES[name]])
def test_search_from_the_disk_has_the_right_page_among_the_first_three(book, page, query, name):
    page.goto(f"{(book / 'search.html').as_uri()}?q={quote(query)}")
    first = page.locator("ul.search li a").all()[:3]
    assert name in [link.get_attribute("href").partition(".html")[0] for link in first]


def test_search_quotes_what_it_finds_and_says_when_it_finds_nothing(book, page):
    page.goto(f"{(book / 'search.html').as_uri()}?q=gridsearchcv")
    expect(page.locator("ul.search p").first).to_contain_text("GridSearchCV")
    page.goto(f"{(book / 'search.html').as_uri()}?q={quote('<zzzyx>(')}")
    expect(page.locator("#search-results")).to_have_text("No page mentions “<zzzyx>(”.")


def test_on_a_phone_the_drawer_closes_a_figure_opens_and_a_verdict_is_beside_its_claim(book, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((book / CHAPTERS[0]).as_uri())
    page.locator("button.secondary-toggle:visible").first.click()
    page.locator("dialog[open] a[href='#recap']").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#recap h2")).to_be_in_viewport()
    figure = page.locator("article .zoom.small img").first
    assert figure.bounding_box()["width"] <= 390
    figure.click()
    assert figure.evaluate("image => image.width >= (image.getAttribute('width') ?? image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 391
    page.goto((book / "07_conclusion.html").as_uri())
    row = page.locator("article .cell_output tr:visible", has_text="✗").first
    row.scroll_into_view_if_needed()
    for cell in (row.locator("th, td").first, row.locator("td", has_text="✗").first):
        expect(cell).to_be_in_viewport(ratio=0.99, timeout=5000)


def test_a_solution_is_copied_without_what_it_prints(book, page):
    page.goto((book / CHAPTERS[3]).as_uri())
    solution = page.locator("article details", has_text="Solution").first
    solution.locator("summary").click()
    expect(solution.locator("button.copybtn")).to_have_count(1)
    expect(solution.locator(".highlight-python + p")).to_have_text("It prints:", timeout=5000)
    ast.parse(solution.locator(".highlight-python pre").inner_text())


def test_the_front_page_opens_with_a_picture_and_the_conclusion_with_its_verdicts(book, page):
    page.goto((book / "index.html").as_uri())
    expect(page.locator("article img").first).to_be_in_viewport(ratio=1)
    page.goto((book / "07_conclusion.html").as_uri())
    answer = page.locator("article p", has_text="Answer.").first
    expect(answer).to_contain_text(re.compile(r"\d+ claims"))
    expect(answer).to_be_in_viewport(ratio=1)


def test_every_page_is_there_and_every_link_and_figure_works(book):
    assert {path.stem for path in book.glob("docs/*.html")} == {path.stem for path in bundled("docs").glob("*.md")}
    formulas = 0
    for path in [book / "index.html", *(book / name for name in CHAPTERS), *book.glob("d*/*.html")]:
        article = BeautifulSoup(path.read_text("utf-8"), "html.parser").article
        targets = [urlsplit(tag.get("href") or tag["src"]) for tag in article.select("a[href], img")]
        assert [t.path for t in targets if not t.scheme and not (path.parent / unquote(t.path)).exists()] == []
        assert all(image.get("alt") for image in article.select("img")), path.name
        assert article.select("img") or path.name not in CHAPTERS
        formulas += len(article.select(".math"))
    assert formulas > 20
