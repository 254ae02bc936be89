"""The explorer of anchors, in JupyterLab, in a real browser."""

import browser
import nbformat
from playwright.sync_api import expect

from exemplars.cli import notebooks

pytestmark, open_notebook = browser.needs_chromium, browser.open_notebook
WORKING_WITH_NO_OLD_ANSWER = """
    document.querySelector(".anchor-prediction").innerText.includes("Working")
    && !document.querySelector(".anchor-result").innerText.includes("certified")
"""


def test_the_two_things_to_try_a_number_that_is_too_large_and_the_reset(open_notebook, tmp_path):
    notebook = nbformat.read(notebooks.find(["10"])[0], as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    explorer = next(place for place, cell in enumerate(code) if "AnchorExplorer(" in cell.source)
    code[1].source = "\n".join(cell.source for cell in code[1:explorer])  # the imports, the table and the forest
    nbformat.write(notebook, tmp_path / "10.ipynb")
    page = open_notebook(str(tmp_path / "10.ipynb"), "AnchorExplorer(", small=False)  # as the prose describes it
    prediction, result = page.locator(".anchor-prediction"), page.locator(".anchor-result")
    slider = page.locator(".widget-slider", has_text="Threshold")

    def enter(field, text):
        field.fill(text)
        field.press("Enter")

    expect(result).to_contain_text("Threshold: 0.95")
    expect(prediction).to_have_text("Prediction: <=50K")
    assert prediction.bounding_box()["y"] < slider.bounding_box()["y"]
    enter(slider.locator(".widget-readout"), "0.75")
    expect(result).to_contain_text("IF anything THEN <=50K")
    enter(slider.locator(".widget-readout"), "0.95")
    expect(result).to_contain_text("Threshold: 0.95")
    enter(page.get_by_label("capital-gain", exact=True), "20000")
    page.wait_for_function(WORKING_WITH_NO_OLD_ANSWER)
    expect(prediction).to_have_text("Prediction: >50K")
    expect(result).to_contain_text("capital-gain >=")
    enter(page.get_by_label("capital-gain", exact=True), "inf")
    expect(prediction).to_contain_text("capital-gain must be a whole number from 0 to 99999")
    enter(page.get_by_label("age", exact=True), "-5")
    expect(prediction).to_contain_text("age must be a whole number from 17 to 90")
    page.get_by_role("button", name="Reset").click()
    expect(prediction).to_have_text("Prediction: <=50K")
    expect(page.get_by_label("capital-gain", exact=True)).to_have_value("0")
