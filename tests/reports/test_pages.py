import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
def test_the_report_works_alone_in_a_browser(demo, tmp_path):
    alone = shutil.copy(demo.folder / "report.html", tmp_path)
    requests, complaints = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 420, "height": 800}
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"file://{alone}")
        assert page.locator("h2").first.inner_text() == "What to do"
        assert (
            "Require {proxy} of at least {threshold}".format(**demo.json["action"])
            in page.locator(".finding").nth(1).inner_text()
        )
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert min(widths) > 0
        assert sum(width > 1000 for width in widths) == 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        assert page.locator(".finding").first.inner_text().startswith("Would digits:test notice")
        page.get_by_text("The table for").first.click()
        figure = page.locator("td:visible", has_text=re.compile(r"^0\.\d+ \[")).first
        assert figure.bounding_box()["height"] < 35  # an interval stays on one line
        page.get_by_text("What each proxy measures").first.click()
        assert page.get_by_text("Latent space class dispersion: how far").first.is_visible()
        costs = page.get_by_text("peak MB")
        assert not costs.is_visible()
        page.get_by_text("Time and memory").click()
        assert costs.is_visible()
    assert ([url for url in requests if not url.startswith("data:")], complaints) == ([f"file://{alone}"], [])
