"""The report in a real browser, with markup wherever a user's text can go."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import crowdspark
from crowdspark.cli.main import main

SCRIPT = "<script>"
CLOSER = "</script><script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror=alert(1)>'
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """`steady` is right on 950 of 1,000 items, and `lucky` on 3 of 3."""
    rng, classes = np.random.default_rng(0), np.array([SCRIPT, CLOSER])
    truth = rng.integers(2, size=1000)
    records = {"steady": (1000, 950), "lucky": (3, 3), IMAGE: (900, 450), "fair": (800, 600)}
    labels = pd.concat(
        pd.DataFrame(
            {
                "item": [f"<i>{item}</i>" for item in range(n)],
                "annotator": name,
                "label": classes[truth[:n] ^ (rng.permutation(n) >= n_right)],
            }
        )
        for name, (n, n_right) in records.items()
    )
    gold = pd.DataFrame({"item": labels["item"].unique(), "label": classes[truth]}).head(990)
    folder = tmp_path_factory.mktemp("run")
    crowdspark.aggregate(labels, gold=gold, model="dawid-skene", smoothing=0, output=folder)
    assert main(["report", "--from", str(folder)]) == 0
    return (folder / "report.html").as_uri()


@pytest.fixture
def page(browser, report):
    """Whatever a test does, the page must log no error, open no dialog and fetch nothing."""
    page, troubles, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report)
    yield page
    assert page.title() == "Label quality report"
    assert (troubles, requests) == ([], [report])
    page.close()


def names(page):
    return page.locator("#annotators-table > tbody > tr > td:first-child").all_inner_texts()


def test_a_long_record_outranks_a_short_lucky_one(page):
    assert "100%" in page.locator("#annotators-table tr", has_text="lucky").inner_text()
    assert names(page)[:2] == ["steady", "fair"]
    page.get_by_role("button", name="Accuracy, with").click()
    assert names(page)[:2] == ["steady", "fair"]


def test_scorecards_sort_by_number_and_by_name(page):
    heading = page.locator("#annotators-table th").get_by_role
    heading("button", name="Labels").click()
    assert names(page) == ["steady", IMAGE, "fair", "lucky"]
    heading("button", name="Labels").click()
    assert names(page) == ["lucky", "fair", IMAGE, "steady"]
    heading("button", name="Annotator").click()
    assert names(page) == [IMAGE, "fair", "lucky", "steady"]


def test_scorecards_are_searched_and_filtered(page):
    search = page.locator("#annotators").get_by_role("searchbox")
    search.fill("LUCK")
    assert names(page) == ["lucky"]
    search.fill(SCRIPT)
    assert names(page) == []
    assert page.locator("#annotators").get_by_role("status").inner_text() == "No match"
    page.get_by_role("button", name="Guessing or bot").click()
    assert names(page) == [IMAGE]


def test_markup_is_shown_as_text_everywhere(page):
    page.get_by_role("button", name="steady").click()
    for place in (".details", "#items-table", "#classes"):
        assert CLOSER in page.locator(place).text_content()
    assert SCRIPT in page.locator("svg text").all_text_contents()
    assert "<i>99" in page.locator("#items-table").inner_text()
    diagonal = page.locator(".details td.right").all_inner_texts()
    assert [int(share[:-1]) for share in diagonal] == pytest.approx([95, 95], abs=1)
    assert page.locator("img, i").count() == 0
    assert page.locator("script:not([type])").count() == 1


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
