"""Clips without speech, timelines that follow speech, live audio, and unfamiliar input."""

import io
import json
import subprocess
import sys
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid
from scipy import signal as filters

import eartune
from eartune.search.deployment.scoring import Scorer
from eartune.search.deployment.windows import WindowFinder

RATE = 16_000


@pytest.fixture(scope="module")
def model(train, manifest):
    return train("trimmed", {"manifest": manifest}, extractors={"compare": {"trim": True}})


@pytest.fixture(scope="module")
def untrimmed(svm):
    """A model as 0.1.0 made them."""
    frontend = svm.classifier.frontend.model_copy(update={"sets": {"compare": {}}})
    return replace(svm, classifier=replace(svm.classifier, frontend=frontend, familiarity=None))


@pytest.fixture(scope="module")
def recording(wavs):
    """Synthetic utterances between pauses of 2 s, in faint noise, and where each of them is."""
    pause = np.zeros(2 * RATE, np.float32)
    pieces = [pause]
    spans = []
    for wav in wavs[:4]:
        start = sum(map(len, pieces)) / RATE
        pieces += [soundfile.read(wav, dtype="float32")[0], pause]
        spans.append((start, start + len(pieces[-2]) / RATE))
    samples = np.concatenate(pieces)
    samples += np.random.default_rng(0).normal(0, 1e-3, len(samples))
    return (samples * 32767).astype(np.int16), spans


def wav_bytes(samples):
    content = io.BytesIO()
    soundfile.write(content, samples, RATE, format="WAV")
    return content.getvalue()


def test_a_clip_without_speech_gets_no_label_in_any_interface(cli, model, wavs, tmp_path):
    silence = tmp_path / "silence.wav"
    silence.write_bytes(wav_bytes(np.zeros(RATE)))
    table = model.predict([silence, wavs[0]], output=tmp_path / "out.csv")
    assert list(table.columns) == ["label", "human", "machine", "warning"]
    assert table.notna().to_numpy().tolist() == [[False] * 3 + [True], [True] * 3 + [False]]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv", index_col="file"), table)

    empty = {"human": None, "machine": None}
    warning = {"warning": "No speech was found."}
    (printed,) = json.loads(cli("predict", model.reference, silence, "--json")[1])["predictions"]
    assert printed == {"file": str(silence), "label": None, "probabilities": empty} | warning
    assert "No speech" in cli("predict", model.reference, silence)[1]
    served = Scorer(model.classifier)([{"audio": silence.read_bytes()}])
    assert served == [{"label": None} | empty | warning]
    through_mlflow = mlflow.pyfunc.load_model(model.reference).predict([silence.read_bytes()])
    assert through_mlflow.to_dict("records") == served


def test_cached_features_remember_that_there_was_no_speech(model, wavs, tmp_path):
    (tmp_path / "silence.wav").write_bytes(wav_bytes(np.zeros(RATE)))
    for _ in range(2):
        table = model.predict([*wavs[:30], tmp_path / "silence.wav"])
        assert table["label"].isna().tolist() == [False] * 30 + [True]


def test_a_model_that_does_not_trim_labels_even_silence(untrimmed):
    silence = np.zeros(7 * RATE)
    assert list(untrimmed.predict(silence, RATE).columns) == ["label", "human", "machine"]
    assert untrimmed.timeline(silence, RATE)["label"].notna().tolist() == [True] * 3


def test_a_timeline_follows_the_speech(model, recording, tmp_path, monkeypatch):
    monkeypatch.setattr("eartune.search.deployment.timeline.BLOCK_SECONDS", 5)
    samples, spans = recording
    soundfile.write(tmp_path / "long.flac", samples, RATE)
    table = model.timeline(tmp_path / "long.flac", window=10, output=tmp_path / "long.TextGrid")
    assert table[["start", "end"]].to_numpy() == pytest.approx(np.array(spans), abs=0.35)
    (tier, *_) = textgrid.openTextgrid(tmp_path / "long.TextGrid", False).tiers
    assert [tuple(interval) for interval in tier.entries] == [
        (pytest.approx(row.start, abs=1e-3), pytest.approx(row.end, abs=1e-3), row.label)
        for row in table.itertuples()
    ]

    (tmp_path / "part.csv").write_text(f"file,start,end\nlong.flac,{spans[2][1] + 1},{spans[3][1]}")
    part = model.timeline(tmp_path / "part.csv", window=10)
    assert part["start"].tolist() == pytest.approx([spans[3][0]], abs=0.35)


def test_a_timeline_of_silence_is_empty(model, tmp_path):
    table = model.timeline(np.zeros(5 * RATE), RATE, output=tmp_path / "none.TextGrid")
    assert table.empty and list(table.columns[:3]) == ["start", "end", "label"]
    assert not textgrid.openTextgrid(tmp_path / "none.TextGrid", False).tiers[0].entries


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("follow_speech", [True, False])
@pytest.mark.parametrize(("length", "hop"), [(3, 3), (0.5, 0.2), (0.3, 0.7)])
def test_windows_do_not_depend_on_the_blocks(recording, rate, follow_speech, length, hop):
    samples = filters.resample_poly(recording[0] / 32768, rate, RATE).astype(np.float32)

    def found_in(blocks):
        finder = WindowFinder(rate, length=length, hop=hop, follow_speech=follow_speech)
        return [window for block in blocks for window in finder.feed(block)] + finder.finish()

    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=20))
    assert found_in(np.split(samples, cuts)) == found_in([samples]) != []


@pytest.mark.parametrize("name", ["model", "untrimmed"])
def test_a_stream_answers_early_and_as_for_the_whole_file(name, recording, request):
    model = request.getfixturevalue(name)
    samples, _ = recording
    stream = model.stream(RATE, window=1, hop=1)
    answers = []
    for first in range(0, len(samples), 1600):
        for answer in stream.feed(samples[first : first + 1600]):
            assert first / RATE - answer["end"] < 2.5
            answers.append(answer)
    answers += stream.finish()
    columns = ["start", "end", "label", "human"]
    whole = model.timeline(samples, RATE, window=1, hop=1).reset_index()
    pd.testing.assert_frame_equal(pd.DataFrame(answers)[columns], whole[columns], atol=1e-5)


@pytest.mark.parametrize("raw", [False, True])
def test_standard_input_is_answered_line_by_line(model, recording, raw):
    samples, _ = recording
    command = [sys.executable, "-m", "eartune", "predict", model.reference, "-", "--json"]
    if raw:
        command += ["--rate", str(RATE)]
    content = samples.astype("<i2").tobytes() if raw else wav_bytes(samples)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # The first answer comes while the pipe is still open.
        process.stdin.write(content[:-1000])
        process.stdin.flush()
        lines = [process.stdout.readline()]
        process.stdin.write(content[-1000:])
        process.stdin.close()
        lines += process.stdout.readlines()
    found = [json.loads(line)["probabilities"]["human"] for line in lines]
    assert found == pytest.approx(model.timeline(samples, RATE)["human"].tolist(), abs=1e-5)


def test_unfamiliar_audio_keeps_its_label_and_gets_a_warning(model):
    files = [clips[0].file for clips in eartune.evaluate(model).corpus.examples["clips"]]
    assert model.predict(files)["warning"].notna().mean() < 0.05
    narrow = [filters.resample_poly(soundfile.read(file)[0], 1, 4) for file in files[:3]]
    table = model.predict(narrow, RATE // 4)
    assert table["label"].notna().all()
    assert table["warning"].str.contains("reaches only").all()
