import base64
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import mlflow
import pytest
from mlflow.pyfunc import scoring_server

import eartune

JSON = "application/json"


@pytest.fixture(scope="module")
def url(svm):
    with eartune.serve(svm, port=0, max_megabytes=1) as address:
        yield address


def connect(url):
    return closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60))


def ask(url, body=None, kind=JSON, path="/invocations"):
    with connect(url) as connection:
        method, body = (
            "POST" if body else "GET",
            json.dumps(body) if isinstance(body, dict) else body,
        )
        connection.request(method, path, body, {"Content-Type": kind})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def like(table):
    return {"predictions": [pytest.approx(row, abs=1e-5) for row in table.to_dict("records")]}


def test_it_listens_on_loopback_and_says_that_it_is_well(url):
    assert url.startswith("http://127.0.0.1:")
    assert ask(url, path="/ping") == ask(url, path="/health") == (200, "\n")
    assert ask(url, path="/version") == (200, mlflow.__version__)


def test_every_shape_is_answered_as_by_predict_and_by_mlflow(url, svm, pulled, wavs):
    audio = [base64.b64encode(wav.read_bytes()).decode() for wav in wavs[:2]]
    records = [{"audio": own} for own in audio]
    shapes = {
        "inputs": audio,
        "instances": records,
        "dataframe_records": records,
        "dataframe_split": {"columns": ["audio"], "data": [[own] for own in audio]},
    }
    requests = [(json.dumps({shape: content}), JSON) for shape, content in shapes.items()]
    expected, model = like(svm.predict(wavs[:2])), mlflow.pyfunc.load_model(str(pulled))
    for body, kind in [*requests, ("\n".join(["audio", *audio]), "text/csv")]:
        theirs = scoring_server.invocations(body, kind, model, model.metadata.get_input_schema())
        assert json.loads(ask(url, body, kind)[1]) == expected
        assert json.loads(theirs.response) == expected
    assert json.loads(ask(url, {"inputs": {"audio": audio}})[1]) == expected


def test_concurrent_clients_each_get_their_own_answer(lstm, wavs):
    with eartune.serve(lstm, port=0) as url, ThreadPoolExecutor(8) as clients:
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
