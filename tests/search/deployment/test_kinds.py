"""Values, several labels, thresholds and decisions about people, through every interface."""

import base64
import json
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import soundfile
from asking import ask
from praatio import textgrid

import eartune
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.search.deployment.answers import NO_SPEECH, plain_rows
from eartune.search.deployment.scoring import Scorer
from eartune.search.registry.packaging import package

RATE = 16_000
TRIMMED = {"model": "ridge", "extractors": {"compare": {"trim": True}}}


@pytest.fixture(scope="module")
def rows(manifest):
    table = pd.read_csv(manifest, dtype=str)
    return table.assign(file=[str(manifest.parent / file) for file in table["file"]])


@pytest.fixture(scope="module")
def silence(tmp_path_factory):
    path = tmp_path_factory.mktemp("silence") / "silence.wav"
    soundfile.write(path, np.zeros(RATE), RATE)
    return path


@pytest.fixture(scope="module")
def rater(train, rows, tmp_path_factory):
    """A model of two ratings. Its last speaker is a challenge's test part, without labels."""
    path = tmp_path_factory.mktemp("rated") / "rated.csv"
    force = np.where(rows["label"] == "machine", 8, 2) + np.arange(len(rows)) % 3 / 2
    rated = rows.assign(force=force, calm=100 - 3 * force).drop(columns="label").astype(str)
    is_test = rated["speaker"] == rated["speaker"].iloc[-1]
    rated.loc[is_test, ["force", "calm"]] = "?"
    rated.assign(split=np.where(is_test, "test", "train")).to_csv(path, index=False)
    corpus = {"manifest": path, "columns": {"label": ["force", "calm"]}}
    return train("rated", corpus, kind="regression", **TRIMMED)


@pytest.fixture(scope="module")
def judge(train, rows, tmp_path_factory):
    """A model that decides about visits, each of which has several clips of one class."""
    path = tmp_path_factory.mktemp("visits") / "visits.csv"
    rows.assign(visit=rows["speaker"] + "-" + rows["label"]).to_csv(path, index=False)
    settings = {"decide_by": "visit", "threshold": {"specificity": 0.9}}
    return train("visits", {"manifest": path}, **settings, **TRIMMED)


def with_task(model, task, folder):
    """The model's outputs read as those of another task, which saves training it."""
    record = model.classifier.record.model_copy(update={"metric": next(iter(task.metrics))})
    package(replace(model.classifier, record=record).with_task(task), folder)
    return eartune.load_model(folder)


@pytest.fixture(scope="module", params=["values", "labels"])
def model(request, rater, tmp_path_factory):
    if request.param == "values":
        return rater
    task = Multilabel(("loud", "calm"), thresholds=(0.0, 0.0))
    return with_task(rater, task, tmp_path_factory.mktemp("model"))


def test_every_interface_gives_the_same_answer_and_none_for_silence(
    cli, model, wavs, silence, tmp_path
):
    files = [wavs[0], silence]
    table = model.predict(files, output=tmp_path / "out.csv")
    spoken, silent = expected = plain_rows(table)
    assert None not in [spoken[header] for header in model.classifier.task.columns]
    assert silent == dict.fromkeys(model.classifier.task.columns) | {"warning": NO_SPEECH}
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv", index_col="file"), table)

    close = [pytest.approx(row, abs=1e-4) for row in expected]
    contents = [file.read_bytes() for file in files]
    assert Scorer(model.classifier)([{"audio": content} for content in contents]) == close
    through_mlflow = mlflow.pyfunc.load_model(model.reference)
    assert through_mlflow.predict(contents).to_dict("records") == close
    assert through_mlflow.metadata.get_output_schema().input_names() == list(table)
    assert NO_SPEECH in cli("predict", model.reference, *files)[1]

    samples = soundfile.read(wavs[0])[0]
    timeline = model.timeline(samples, RATE, window=0.5, output=tmp_path / "out.TextGrid")
    stream = model.stream(RATE, window=0.5)
    streamed = stream.feed(samples) + stream.finish()
    assert streamed == [pytest.approx(row, abs=1e-4) for row in plain_rows(timeline)]
    tiers = textgrid.openTextgrid(tmp_path / "out.TextGrid", False).tierNames
    details = (
        ("low", "high") if isinstance(model.classifier.task, Regression) else ("probabilities",)
    )
    assert [name for name in tiers if name != "warning"] == ["task", *details]


def test_values_come_in_their_own_units_with_their_intervals(cli, rater, rows, silence):
    files = [rows["file"][rows["label"] == label].iloc[0] for label in ("human", "machine")]
    out = cli("predict", rater.reference, *files, silence, "--json")[1]
    soft, loud, silent = json.loads(out)["predictions"]
    assert soft["value"] == pytest.approx({"force": 2.5, "calm": 92.5}, abs=7)
    assert soft["value"]["force"] < loud["value"]["force"]
    assert loud["low"]["calm"] < loud["value"]["calm"] < loud["high"]["calm"]
    assert silent["value"] == {"force": None, "calm": None}


def test_the_unlabelled_test_part_is_written_as_a_submission(cli, rater, rows, tmp_path):
    options = ["--part", "test", "-o", tmp_path / "entry.csv", "--home", rater.home.path]
    assert cli("predict", "rated.task", *options)[0] == 0
    entry = pd.read_csv(tmp_path / "entry.csv")
    files = rows["file"][rows["speaker"] == rows["speaker"].iloc[-1]].tolist()
    assert entry["file"].tolist() == files
    expected = rater.predict(files)["force_value"].tolist()
    assert entry["force_value"].tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either some files"),
        (["a.wav", "--part", "test"], "either some files"),
        (["--part", "dev"], "should be test"),
        (["--part", "test", "--timeline"], "does not go with --timeline"),
        (["a.wav", "--together"], "`decide_by`"),
    ],
)
def test_options_that_do_not_fit_are_named(cli, pulled, words, message):
    status, _, error = cli("predict", pulled, *words)
    assert status == 2 and message in error


def test_the_clips_of_a_visit_give_the_decision_that_evaluation_scores(judge):
    decided = eartune.predict_part(judge)
    scored = eartune.evaluate(judge)
    assert decided.index.name == "visit" and decided["clips"].sum() > len(decided) == scored.n
    found = decided.sort_index()[list(judge.classes)].to_numpy()
    assert found == pytest.approx(scored.probabilities, abs=1e-5)
    assert len(eartune.predict_part(judge, each_clip=True)) == decided["clips"].sum()


def test_a_decision_is_the_mean_of_the_clips_with_speech(judge, wavs, silence, tmp_path):
    plain = replace(judge.classifier.task, pooled_temperature=None, threshold=0.0)
    judge = with_task(judge, plain, tmp_path / "model")
    files = [str(file) for file in (wavs[0], silence, wavs[1], wavs[2], silence)]
    visits = pd.DataFrame({"file": files, "visit": ["b", "b", "a", "B", "c"]})
    clips = judge.predict(visits, each_clip=True)["human"].to_numpy()
    decided = judge.predict(visits)
    assert decided.index.tolist() == ["b", "a", "c"] and decided["clips"].tolist() == [3, 1, 1]
    expected = [(clips[0] + clips[3]) / 2, clips[2], np.nan]
    assert decided["human"].tolist() == pytest.approx(expected, abs=1e-6, nan_ok=True)
    # Every probability reaches a threshold of zero.
    assert decided["label"].tolist()[:2] == ["machine", "machine"]
    assert decided["warning"].tolist()[::2] == [f"In 1 of 3 clips: {NO_SPEECH}", NO_SPEECH]
    together = judge.predict([files[0], files[3]], together=True)
    assert together["human"].tolist() == pytest.approx(expected[:1], abs=1e-6)

    contents = [Path(file).read_bytes() for file in files]
    request = pd.DataFrame({"audio": contents, "visit": visits["visit"]})
    close = [pytest.approx(row, abs=1e-5) for row in plain_rows(decided.reset_index())]
    through_mlflow = mlflow.pyfunc.load_model(judge.reference)
    assert through_mlflow.predict(request).to_dict("records") == close
    assert len(through_mlflow.predict(request[["audio"]])) == 5
    assert len(through_mlflow.predict(request[["audio"]], params={"together": True})) == 1

    encoded = request.assign(audio=[base64.b64encode(content).decode() for content in contents])
    records = encoded.to_dict("records")
    with eartune.serve(judge, port=0, workers=1) as url:
        assert json.loads(ask(url, {"instances": records})[1])["predictions"] == close
        status, text = ask(url, {"instances": [*records, {"audio": records[0]["audio"]}]})
    assert status == 400 and "row 6  visit should be" in text


def test_clips_of_unknown_people_are_never_pooled_unasked(judge, wavs, capsys):
    assert len(judge.predict(wavs[:2])) == 2
    assert "--together" in capsys.readouterr().err
