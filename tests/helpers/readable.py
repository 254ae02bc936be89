"""Whether a page of the book can be read: in both themes, on a phone and on a laptop."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PHONE, LAPTOP = 390, 1280

CUT_OFF = """() => [...document.querySelectorAll('article :is(table, pre, img, mjx-container)')].filter(element => {
    if (element.getBoundingClientRect().right <= innerWidth + 1) return false;
    for (let box = element; box.tagName !== 'ARTICLE'; box = box.parentElement)
        if (/auto|scroll/.test(getComputedStyle(box).overflowX) && box.getBoundingClientRect().right <= innerWidth + 1)
            return false;
    return true;
}).map(element => element.outerHTML.slice(0, 80))"""

# Scrolls each table to its end. A row's first cell and its header cells must lie whole in the frame, side by side,
# and leave room for the rest. A table of two columns must not need to scroll.
LOST_LABELS = """() => [...document.querySelectorAll('article table')].flatMap(table => {
    const frame = table.parentElement, name = table.innerText.slice(0, 60).replace(/\\s+/g, ' ');
    if (table.offsetWidth <= frame.clientWidth + 1) return [];
    if ([...table.rows].every(row => row.cells.length <= 2)) return [`does not wrap: ${name}`];
    frame.scrollLeft = frame.scrollWidth;
    const box = frame.getBoundingClientRect();
    const lost = [...table.tBodies[0].rows].some(row => {
        let edge = box.left - 2;
        return [...row.cells].filter((cell, at) => cell.tagName === 'TH' || !at && !table.querySelector('[rowspan]'))
            .some(cell => {
                const {left, right} = cell.getBoundingClientRect(), covered = left < edge;
                edge = right - 2;
                return covered || right > box.left + 0.7 * box.width || cell.scrollWidth > cell.clientWidth + 2;
            });
    });
    frame.scrollLeft = 0;
    return lost ? [`labels lost: ${name}`] : [];
})"""
SETTLED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 350))))"
SERIOUS = """() => axe.run({resultTypes: ['violations']}).then(({violations}) =>
    violations.filter(rule => ['serious', 'critical'].includes(rule.impact)).map(rule =>
        `${rule.id} (${rule.nodes.length}): ${rule.nodes[0].html.slice(0, 150)} ${rule.nodes[0].failureSummary}`))"""
# axe takes long over each element. So one of each colour of code stays, and the first entries of the reference.
WITHOUT_REPEATS = """() => {
    const seen = new Set();
    for (const token of document.querySelectorAll('.highlight pre span'))
        if (seen.has(token.className)) token.replaceWith(token.textContent); else seen.add(token.className);
    document.querySelectorAll('.highlight pre').forEach(block => block.normalize());
    [...document.querySelectorAll('section > dl.py')].slice(10).forEach(entry => entry.remove());
}"""
EACH_WIDTH_AND_THEME = [(PHONE, "dark"), (LAPTOP, "light")]
THE_OTHER_PAIRS = [(PHONE, "light"), (LAPTOP, "dark")]


def faults(page, path, views=EACH_WIDTH_AND_THEME, style=""):
    """Everything that would stop a reader of this page, with its folds open."""
    page.goto(path.as_uri())
    expect(page.locator("article .math mjx-container")).to_have_count(page.locator("article .math").count())
    page.add_style_tag(content="*, ::before, ::after {transition: none !important}" + style)
    page.evaluate("document.querySelectorAll('article details').forEach(fold => fold.open = true)")
    page.evaluate(Axe().axe_script)
    found = ["a formula has an error"] * page.locator("mjx-merror").count()
    for view in views:
        show(page, *view)
        found += [f"{view}: {fault}" for fault in page.evaluate(CUT_OFF) + page.evaluate(LOST_LABELS)]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth + 1"):
            found.append(f"{view}: the page scrolls sideways")
    page.evaluate(WITHOUT_REPEATS)
    for view in views:
        show(page, *view)
        found += [f"{view}: {fault}" for fault in page.evaluate(SERIOUS)]
    return found


def show(page, width, theme):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
    page.evaluate(SETTLED)
