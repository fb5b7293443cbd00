"""The MLflow UI as a user meets it, in a real browser that can reach only this server."""

import json
import shutil
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import eartune

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 60_000  # milliseconds, for a busy machine


@pytest.fixture(scope="module")
def own_home(searched_home, tmp_path_factory):
    return shutil.copytree(searched_home, tmp_path_factory.mktemp("ui") / "mlruns")


@pytest.fixture(scope="module")
def url(own_home):
    with eartune.ui(home=own_home, port=0) as address:
        yield address
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(address).port))


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1900, "height": 1200})
        page.set_default_timeout(PATIENCE)
        yield page
        browser.close()


def expect_order(tab, names):
    """The grid reuses its rows, so only their index tells their order."""
    for index, name in enumerate(names):
        expect(tab.locator(f'[row-index="{index}"]').get_by_role("link")).to_have_text(name)


def test_a_user_sorts_and_compares_the_newest_studys_trials(tab, url, own_home):
    trials = eartune.list_trials("lstm", home=own_home)
    tab.goto(url)
    expect(tab.get_by_role("link", name="lstm #")).to_have_count(3)
    scores = (tab.locator(f'[row-index="{at}"] [col-id*="dev_uar"]') for at in range(3))
    assert [float(cell.inner_text()) for cell in scores] == [trial.dev for trial in trials]
    rate = tab.get_by_test_id("sort-header-learning_rate")
    expect(rate).to_be_visible()
    expect(tab.get_by_test_id("sort-header-batch_size")).to_have_count(0)  # it is fixed

    tab.get_by_role("link", name="lstm #0").click()
    expect(tab.get_by_role("heading", name="lstm #0")).to_be_visible()
    tab.go_back()
    rate.click()
    # MLflow compares parameters as text.
    trials.sort(key=lambda trial: str(trial.params["learning_rate"]), reverse=True)
    expect_order(tab, [f"lstm #{trial.number}" for trial in trials])

    tab.locator("label:has(input[value=CHART])").click()
    axes = tab.locator(".parcoords .dimension")
    expect(axes.filter(has_text="learning_rate")).to_be_visible()
    expect(axes.filter(has_text="dev_uar")).to_be_visible()
    curves = tab.locator(".js-plotly-plot").first.locator(".scatterlayer .trace .js-line")
    expect(curves.nth(2)).to_be_attached()
    expect(tab.get_by_text("lstm #0 (epoch/dev_uar)")).to_be_visible()

    tab.get_by_role("checkbox", name="Select all runs").click()
    tab.get_by_role("button", name="Compare", exact=True).click()
    expect(tab.get_by_text("Comparing 3 Runs").first).to_be_visible()


def test_a_user_finds_another_study_and_goes_from_the_champion_to_its_run(tab, url, own_home):
    tab.goto(f"{url}/#/experiments")
    tab.get_by_role("link", name="addressee").click()
    tab.get_by_role("link", name="svm", exact=True).click()
    link = tab.get_by_role("link", name="Compare its trials")
    tab.goto(f"{url}/{link.get_attribute('href')}")  # a click would open another tab
    expect(tab.get_by_role("link", name="svm #")).to_have_count(3)
    expect(tab.get_by_test_id("sort-header-C")).to_be_visible()

    (champion,) = (own for own in eartune.list_models(home=own_home) if own.champion)
    name = f"{champion.tags['study']} #{champion.tags['trial']}"
    tab.get_by_role("link", name="Model registry").click()
    tab.get_by_role("link", name="champion").click()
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
            assert [own.laddr for own in server.net_connections()] == [("127.0.0.1", port)]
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
