"""The report in a real browser: on a phone, and inside MLflow."""

import shutil

import pytest
from browser import open_tab
from playwright.sync_api import expect

import eartune
from eartune.search.report.figures import FONT_SIZE
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client


@pytest.fixture(scope="module")
def tab():
    with open_tab(1400, 900) as page:
        yield page


@pytest.fixture(scope="module")
def report_home(searched_home, tmp_path_factory):
    return shutil.copytree(searched_home, tmp_path_factory.mktemp("browser") / "mlruns")


@pytest.fixture(scope="module")
def report(report_home):
    return eartune.report("lstm", test=True, home=report_home)


def test_nothing_is_cut_off_or_tiny_on_a_phone(tab, report):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(report.path.as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert tab.locator("table").count() >= 9
    cut_off = "figures => figures.filter(f => f.scrollWidth > f.clientWidth).map(f => f.id)"
    assert tab.locator("figure").evaluate_all(cut_off) == []
    # An SVG's natural size has 4/3 of a pixel for each point.
    scales = tab.locator("img").evaluate_all("images => images.map(i => i.width / i.naturalWidth)")
    assert min(scales) * FONT_SIZE * 4 / 3 > 9.4


def test_the_section_links_work_inside_mlflow(tab, report, report_home):
    experiment = open_client(Home.at(report_home)).get_run(report.run_id).info.experiment_id
    tab.set_viewport_size({"width": 1400, "height": 900})
    with eartune.ui(home=report_home, port=0) as url:
        run = f"{url}/#/experiments/{experiment}/runs/{report.run_id}"
        tab.goto(f"{run}/artifacts/report-test.html")
        frame = tab.frame_locator("iframe")
        heading = frame.get_by_role("heading", name="Methods")
        expect(heading).not_to_be_in_viewport()
        frame.get_by_role("link", name="Methods").click()
        expect(heading).to_be_in_viewport()
