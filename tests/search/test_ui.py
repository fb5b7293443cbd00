"""The MLflow UI as a user meets it, in a real browser that can reach only this server."""

import json
import shutil
import socket
import subprocess
import sys
from http.client import HTTPConnection
from operator import attrgetter
from urllib.parse import urlsplit

import psutil
import pytest
from audit import client
from browser import open_tab
from playwright.sync_api import expect

import eartune
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client
from eartune.search.tracking.views import landing_page


@pytest.fixture(scope="module")
def copied_home(searched_home, tmp_path_factory):
    return shutil.copytree(searched_home, tmp_path_factory.mktemp("ui") / "mlruns")


@pytest.fixture(scope="module")
def url(copied_home):
    with eartune.ui(home=copied_home, port=0) as address:
        yield address
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(address).port))


@pytest.fixture(scope="module")
def tab():
    with open_tab(1280, 1600) as page:
        yield page


def expect_order(tab, names):
    """The grid reuses its rows, so only their index tells their order."""
    for index, name in enumerate(names):
        expect(tab.locator(f'[row-index="{index}"]').get_by_role("link")).to_have_text(name)


def cell(tab, row, column):
    return tab.locator(f'[row-index="{row}"] [col-id*="`{column}`"]')


def test_the_newest_studys_trials_read_right_and_fit_a_laptop(tab, url, copied_home):
    trials = eartune.list_trials("lstm", home=copied_home)
    tab.goto(url)
    expect_order(tab, [f"lstm #{trial.number}" for trial in trials])
    expect(cell(tab, 0, "registered")).to_have_text("version 2")
    expect(tab.get_by_test_id("sort-header-batch_size")).to_have_count(0)  # It is fixed.
    for row, trial in enumerate(trials):
        assert float(cell(tab, row, "dev_uar").inner_text()) == trial.dev
        rate = float(cell(tab, row, "learning_rate").inner_text())
        assert rate == pytest.approx(trial.params["learning_rate"], rel=0.01)
    values = tab.locator('[col-id^="params."] .ag-cell-value')
    assert not values.evaluate_all("cells => cells.some(c => c.scrollWidth > c.clientWidth)")
    for name in trials[0].params:
        if len({trial.params.get(name) for trial in trials}) > 1:
            expect(tab.get_by_test_id(f"sort-header-{name}")).to_be_in_viewport(ratio=1)


def test_going_back_and_reloading_keep_the_users_filter_and_sort(tab, url, copied_home):
    trials = [trial for trial in eartune.list_trials("lstm", home=copied_home) if trial.number]
    # MLflow compares parameters as text.
    trials.sort(key=lambda trial: str(trial.params["learning_rate"]), reverse=True)
    names = [f"lstm #{trial.number}" for trial in trials]
    tab.goto(url)
    tab.get_by_test_id("sort-header-learning_rate").click()
    expect(tab.get_by_role("button", name="Sort: learning_rate")).to_be_visible()
    search_box = tab.get_by_test_id("search-box")
    search_box.fill("tags.study = 'lstm' and tags.trial != '0'")
    search_box.press("Enter")
    expect(tab.get_by_role("link", name="lstm #")).to_have_count(2)

    tab.get_by_role("link", name=names[0]).click()
    expect(tab.get_by_role("heading", name=names[0])).to_be_visible()
    expect(tab.get_by_role("link", name="dev_uar").first).to_have_text("dev_uar")
    for come_back in (tab.go_back, tab.reload):
        come_back()
        expect(tab.get_by_role("button", name="Sort: learning_rate")).to_be_visible()
        expect(tab.get_by_role("link", name="lstm #")).to_have_count(2)
        expect_order(tab, names)
        expect(tab.get_by_test_id("sort-header-learning_rate")).to_be_visible()


def test_charts_lead_with_the_trials_score(tab, url):
    tab.goto(url)
    expect(tab.get_by_role("link", name="lstm #")).to_have_count(3)
    tab.locator("label:has(input[value=CHART])").click()
    for name in ("learning_rate", "mixup_alpha", "dev_uar"):
        expect(tab.locator(".parcoords .dimension").filter(has_text=name).first).to_be_visible()
    curves = tab.locator(".js-plotly-plot").first.locator(".scatterlayer .trace .js-line")
    expect(curves.nth(2)).to_be_attached()

    tab.get_by_role("checkbox", name="Select all runs").click()
    tab.get_by_role("button", name="Compare", exact=True).click()
    expect(tab.get_by_text("Comparing 3 Runs").first).to_be_visible()
    expect(tab.locator(".js-plotly-plot .axis-title").last).to_have_text("dev_uar")


def test_a_studys_view_links_to_its_report_and_to_all_studies(tab, url, copied_home):
    mlflow = client(copied_home)
    (run,) = mlflow.search_runs(["1"], "attributes.run_name = 'lstm'")
    open_client(Home.at(copied_home)).log_text(run.info.run_id, "<p>The page</p>", "report.html")
    tab.goto(url)
    tab.get_by_role("link", name="Study's report").click()
    expect(tab.frame_locator("iframe").get_by_text("The page")).to_be_visible()
    tab.go_back()
    tab.get_by_role("link", name="All studies").click()
    for study in ("svm", "lstm"):
        expect(tab.get_by_role("link", name=f"{study} #")).to_have_count(3)


def test_a_deleted_study_is_not_the_landing_page(home):
    mlflow = client(home)
    for study in ("lstm", "svm"):
        (run,) = mlflow.search_runs(["1"], f"attributes.run_name = '{study}'")
        assert run.info.run_id in landing_page(mlflow)
        mlflow.delete_run(run.info.run_id)
    assert landing_page(mlflow) == ""


def test_a_user_finds_another_study_and_goes_from_the_champion_to_its_run(tab, url, copied_home):
    tab.goto(f"{url}/#/experiments")
    tab.get_by_role("link", name="addressee").click()
    tab.get_by_role("link", name="svm", exact=True).click()
    link = tab.get_by_role("link", name="Compare its trials")
    tab.goto(f"{url}/{link.get_attribute('href')}")  # a click would open another tab
    expect(tab.get_by_role("link", name="svm #")).to_have_count(3)
    expect(tab.get_by_test_id("sort-header-C")).to_be_visible()

    (champion,) = filter(attrgetter("champion"), eartune.list_models(home=copied_home))
    name = f"{champion.tags['study']} #{champion.tags['trial']}"
    tab.get_by_role("link", name="Model registry").click()
    tab.get_by_role("link", name="champion").click()
    expect(tab.get_by_text(f"Dev UAR {champion.dev:.3f}").first).to_be_visible()
    tab.get_by_role("link", name=name).click()
    expect(tab.get_by_role("heading", name=name)).to_be_visible()
    assert champion.run_id in tab.url


def test_the_server_answers_only_to_its_own_name_and_runs_no_assistant(url):
    def status(path, **headers):
        connection = HTTPConnection(urlsplit(url).netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    experiment = "/ajax-api/2.0/mlflow/experiments/get?experiment_id=1"
    assert status(experiment) == 200
    assert status(experiment, Host="elsewhere.example") == 403
    assert status("/ajax-api/3.0/mlflow/assistant/config") == 404


def test_one_process_listens_on_loopback_and_ends_with_a_killed_command(home):
    words = ["-m", "eartune", "ui", "--port", "0", "--home", home, "--json"]
    with psutil.Popen([sys.executable, *words], stdout=subprocess.PIPE) as command:
        try:
            port = urlsplit(json.loads(command.stdout.readline())["url"]).port
            (server,) = command.children(recursive=True)
            assert [link.laddr for link in server.net_connections()] == [("127.0.0.1", port)]
            with socket.create_connection(("127.0.0.1", port), 60) as connection:
                connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert b"200 OK" in connection.recv(1000)
        finally:
            command.kill()
    for _ in range(300):
        if not psutil.wait_procs([server], 0.1)[1] or server.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("the server outlived the command")


def test_a_taken_port_and_an_empty_home_are_explained(cli, searched_home, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = cli("ui", "--port", taken.getsockname()[1], "--home", searched_home)
    assert status == 2 and "name another" in error
    status, _, error = cli("ui", "--home", tmp_path / "none")
    assert status == 2 and "holds no runs" in error
