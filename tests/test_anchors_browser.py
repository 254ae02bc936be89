"""The explorer of anchors, in JupyterLab, in a real browser."""

import browser
from playwright.sync_api import expect

pytestmark, open_notebook = browser.needs_chromium, browser.open_notebook
WORKING_WITH_NO_OLD_ANSWER = """
    document.querySelector(".anchor-prediction").innerText.includes("Working")
    && !document.querySelector(".anchor-result").innerText.includes("certified")
"""


def test_the_two_things_to_try_and_a_number_that_is_too_large(open_notebook):
    page = open_notebook("10", "AnchorExplorer(", small=False)  # the forest that the prose describes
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
    expect(prediction).to_contain_text("capital-gain must be a number")
    page.get_by_role("button", name="Reset").click()
    expect(prediction).to_have_text("Prediction: <=50K")
    expect(page.get_by_label("capital-gain", exact=True)).to_have_value("0")
