"""The explorer of explanations, in JupyterLab, in a real browser."""

import browser
from playwright.sync_api import expect

pytestmark, open_notebook = browser.needs_chromium, browser.open_notebook
FITS = "box => box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth"


def test_the_explanation_explorer_hides_nothing_and_keeps_its_controls_still(open_notebook):
    page = open_notebook("08", "ExplanationExplorer(study)")
    result, status = page.locator(".explanation-result"), page.locator(".explanation-status")
    pictures = result.locator("img")
    expect(pictures).to_have_count(1 + 3 * 3)
    expect(result).to_contain_text("class outlier")
    expect(result).to_contain_text("labelled")
    assert pictures.last.bounding_box()["width"] >= 80
    controls = status.bounding_box()
    assert result.evaluate(FITS)

    page.get_by_role("slider").nth(1).press("End")
    expect(pictures).to_have_count(1 + 3 * 10)
    assert result.evaluate(FITS)
    for side, other, border in (("supports", "opposes", "solid"), ("opposes", "supports", "dashed")):
        boxes = result.locator(f"div[style*='2px {border}']").all_inner_texts()
        assert len(boxes) == 3 and all(side in box and other not in box for box in boxes)
    page.get_by_role("button", name="Retrain without the supporters").click()
    expect(result).to_contain_text("Without these supporters the prediction turns to")
    page.get_by_role("slider").first.press("End")
    expect(result).not_to_contain_text("Without")
    page.get_by_role("button", name="Go to the next mistake").click()
    expect(status).to_contain_text("It is mistake 1 of")
    page.get_by_role("button", name="Retrain without the supporters").click()
    expect(result).to_contain_text("The prediction is now right.")
    assert result.evaluate(FITS)

    page.get_by_label("DM", exact=True).check()
    expect(status).to_contain_text("Working")  # Datamodels has to retrain
    assert pictures.count() and status.bounding_box() == controls
    expect(pictures).to_have_count(1 + 4 * 10)
    assert status.bounding_box() == controls
