import base64
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mlflow
import numpy as np
import psutil
import pytest
import soundfile
from asking import JSON, ask, connect
from audit import wait_until
from mlflow.pyfunc import scoring_server

import eartune
from eartune.search.deployment.answers import plain_rows
from eartune.search.deployment.batching import LARGEST_BATCH, Batcher, open_batcher
from eartune.search.deployment.scoring import Query, Scorer


@pytest.fixture(scope="module")
def url(svm):
    with eartune.serve(svm, port=0, max_megabytes=1, workers=1) as address:
        yield address


def like(table):
    return {"predictions": [pytest.approx(row, abs=1e-5) for row in plain_rows(table)]}


def test_it_listens_on_loopback_and_says_that_it_is_well(url):
    assert url.startswith("http://127.0.0.1:")
    assert ask(url, path="/ping") == ask(url, path="/health") == (200, "\n")
    assert ask(url, path="/version") == (200, mlflow.__version__)


def test_every_shape_is_answered_as_by_predict_and_by_mlflow(url, svm, pulled, wavs):
    audio = [base64.b64encode(wav.read_bytes()).decode() for wav in wavs[:2]]
    records = [{"audio": clip} for clip in audio]
    shapes = {
        "inputs": audio,
        "instances": records,
        "dataframe_records": records,
        "dataframe_split": {"columns": ["audio"], "data": [[clip] for clip in audio]},
    }
    requests = [(json.dumps({shape: content}), JSON) for shape, content in shapes.items()]
    expected, model = like(svm.predict(wavs[:2])), mlflow.pyfunc.load_model(str(pulled))
    for body, kind in [*requests, ("\n".join(["audio", *audio]), "text/csv")]:
        theirs = scoring_server.invocations(body, kind, model, model.metadata.get_input_schema())
        assert json.loads(ask(url, body, kind)[1]) == expected
        assert json.loads(theirs.response) == expected
    assert json.loads(ask(url, {"inputs": {"audio": audio}})[1]) == expected


def test_concurrent_clients_each_get_their_own_answer(lstm, wavs):
    with eartune.serve(lstm, port=0, workers=1) as url, ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(lambda wav: ask(url, wav.read_bytes(), "audio/wav"), wavs[:8]))
    found = [row for _, text in replies for row in json.loads(text)["predictions"]]
    assert {"predictions": found} == like(lstm.predict(wavs[:8]))


@pytest.mark.parametrize(
    ("body", "kind", "status", "message"),
    [
        (b"RIFF\0\0", "audio/wav", 400, "cannot be decoded"),
        (b"{", JSON, 400, "not valid JSON"),
        (b"\xff\xfe\0", JSON, 400, "not valid JSON"),
        (b"[1]", JSON, 400, "exactly one of"),
        ({"inputs": []}, JSON, 400, "1 to"),
        ({"inputs": [3, None]}, JSON, 400, "2 problems"),
        ({"inputs": ["A"]}, JSON, 400, "not valid base64"),
        ({"dataframe_split": [1]}, JSON, 400, "each column"),
        ({"dataframe_split": {"columns": [[]], "data": [[1]]}}, JSON, 400, "each column"),
        (b'a\n"', "text/csv", 400, "not valid CSV"),
        (b"x", "text/plain", 415, "Content-Type"),
    ],
)
def test_bad_requests_get_a_reason(url, body, kind, status, message):
    found, text = ask(url, body, kind)
    assert found == status and message in json.loads(text)["message"]


def test_a_path_is_never_opened(url, wavs):
    status, text = ask(url, {"inputs": [str(wavs[0])]})
    assert status == 400 and "never a path" in text


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_request_is_refused_before_its_end(url, chunked):
    with connect(url) as connection:
        connection.putrequest("POST", "/invocations")
        connection.putheader("Content-Type", "audio/wav")
        header = ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", "2000000")
        connection.putheader(*header)
        connection.endheaders(b"%x\r\n%b\r\n" % (1_000_001, bytes(1_000_001)) if chunked else None)
        assert connection.getresponse().status == 413


def test_a_port_in_use_is_named(cli, url, pulled):
    status, _, error = cli("serve", pulled, "--port", url.rpartition(":")[2])
    assert status == 2 and "cannot be used" in error


class SlowScoring:
    """Holds up the server's own scorer until it is released, and records its batches."""

    def __init__(self, monkeypatch):
        self.batches = []
        self.released = threading.Event()
        answer = Scorer._answer

        def slow_answer(scorer, batch):
            if self.batches:
                self.batches.append(len(batch))
                self.released.wait()
            else:
                self.batches.append("warm-up")
            return answer(scorer, batch)

        monkeypatch.setattr(Scorer, "_answer", slow_answer)

    def wait_for_first_request(self):
        wait_until(lambda: len(self.batches) > 1, seconds=60)


@pytest.fixture
def slow(monkeypatch):
    scoring = SlowScoring(monkeypatch)
    yield scoring
    scoring.released.set()


def large_request(wav, rows):
    return json.dumps({"inputs": [base64.b64encode(wav.read_bytes()).decode()] * rows})


def test_the_work_of_a_client_that_has_left_is_dropped(svm, wavs, slow):
    with eartune.serve(svm, port=0, workers=1) as url:
        with connect(url) as connection:
            headers = {"Content-Type": JSON}
            connection.request("POST", "/invocations", large_request(wavs[0], 100), headers)
            slow.wait_for_first_request()
        # By this reply, the server has also seen the other connection close.
        ask(url, path="/ping")
        slow.released.set()
        for _ in range(2):
            assert ask(url, wavs[1].read_bytes(), "audio/wav")[0] == 200
    assert slow.batches[1:] == [LARGEST_BATCH, 1, 1]


def test_stopping_does_not_wait_for_long_work(svm, wavs, slow, monkeypatch):
    monkeypatch.setattr("eartune.search.deployment.server.GRACE_SECONDS", 0.1)
    with ThreadPoolExecutor() as clients:
        with eartune.serve(svm, port=0, workers=1) as url:
            reply = clients.submit(ask, url, large_request(wavs[0], 20))
            slow.wait_for_first_request()
        status, text = reply.result()
    assert status == 503 and "stopping" in text


def test_sigterm_stops_a_busy_server_and_its_workers(pulled, tmp_path):
    # Scoring this request would take many minutes.
    tone = np.sin(np.arange(100_000) * 2 * np.pi / 8) / 2
    soundfile.write(tmp_path / "long.flac", tone, 1000)
    body = large_request(tmp_path / "long.flac", 400)
    command = [
        sys.executable,
        "-m",
        "eartune",
        "serve",
        pulled,
        "--port=0",
        "--workers=2",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with connect(url) as connection:
                connection.request("POST", "/invocations", body, {"Content-Type": JSON})
                server.terminate()
                assert connection.getresponse().status == 503
            # The pipes close only when the workers have gone too.
            _, errors = server.communicate(timeout=60)
        finally:
            server.kill()
    assert server.returncode == 0 and b"Traceback" not in errors


def test_a_worker_answers_while_the_first_scorer_is_busy_even_after_dying(svm, wavs, slow):
    queries = [Query({"audio": wav.read_bytes()}, whole=False) for wav in wavs[:3]]
    known = set(psutil.Process().children())
    with open_batcher(svm.classifier, 2) as batcher:
        (first,) = batcher.submit(queries[:1])
        slow.wait_for_first_request()
        (second,) = batcher.submit(queries[1:2])
        second.result(timeout=120)
        started = set(psutil.Process().children()) - known
        (worker,) = [child for child in started if "LokyProcess" in " ".join(child.cmdline())]
        worker.kill()
        (third,) = batcher.submit(queries[2:])
        third.result(timeout=120)
        assert not first.done()
        slow.released.set()
        found = [future.result(timeout=60).predictions[0, 0] for future in (first, second, third)]
    assert found == pytest.approx(svm.predict(wavs[:3])["human"].tolist(), abs=1e-5)


def test_queries_that_wait_together_share_a_batch_but_not_a_failure():
    batches = []

    def score(queries):
        batches.append(list(queries))
        return [1 / query for query in queries]

    batcher = Batcher()
    futures = [batcher.submit([number])[0] for number in (1, 0, 4, 5)]
    futures.pop().cancel()
    batcher.add_scorer(score)
    assert (futures[0].result(60), futures[2].result(60)) == (1, 0.25)
    assert isinstance(futures[1].exception(60), ZeroDivisionError)
    assert batches == [[1, 0, 4], [1], [0], [4]]
    batcher.close()


@pytest.mark.parametrize("option", ["port", "workers", "max_megabytes"])
def test_an_option_of_the_wrong_type_is_bad_input(svm, option):
    options = {"port": 0, option: "many"}
    with pytest.raises(eartune.InputError, match="many"), eartune.serve(svm, **options):
        pass
