"""Models of words, tables, a recogniser's columns and overlaps."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from praatio import textgrid

import eartune
from eartune.data_io.synthetic import dialogues
from eartune.search.deployment.answers import plain_rows
from eartune.search.deployment.scoring import Scorer

ASR = ["asr_confidence", "asr_hypotheses", "asr_words", "asr_duration"]


@pytest.fixture(scope="module")
def rows():
    """Here `go` says "please go" and has high values."""
    rng, going = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame(rng.normal(0.2 + 0.6 * going[:, None], 0.05, (60, 4)), columns=ASR)
    return table.assign(
        label=np.where(going, "go", "end"),
        speaker=np.arange(60) // 10,
        text=np.where(going, "please go", "stop that"),
    )


def test_a_text_model_takes_strings_and_manifests_without_audio(train, rows, wavs, tmp_path):
    rows.rename(columns={"text": "said"}).to_csv(tmp_path / "m.csv", index=False)
    corpus = {"manifest": tmp_path / "m.csv", "columns": {"text": "said"}}
    model = train("text", corpus, features="ngrams")
    found = model.predict(["Please go", "stop that."])
    assert found["label"].tolist() == ["go", "end"]
    assert list(found.columns) == ["label", "p(end)", "go"]
    for header in ("text", "said"):
        (tmp_path / "new.csv").write_text(f"file,{header}\nx.wav,Please go\ny.wav,stop that.\n")
        listed = model.predict(str(tmp_path / "new.csv"))
        assert listed.index.tolist() == ["x.wav", "y.wav"]
        assert listed.to_numpy().tolist() == found.to_numpy().tolist()
    assert Scorer(model.classifier)([{"text": "please go"}])[0]["go"] == found["go"].iloc[0]
    with pytest.raises(eartune.InputError, match="a table with text"):
        model.predict(str(wavs[0]))


@pytest.mark.parametrize("kind", ["table", "asr"])
def test_a_model_of_columns_finds_them_by_name(kind, train, rows, wavs, tmp_path):
    rows.to_csv(path := tmp_path / "m.csv", index=False)
    if kind == "table":
        model = train(kind, {"table": path, "feature_columns": "asr_*"})
    else:
        model = train(kind, {"manifest": path}, features="asr-meta")
    rows[ASR[::-1]][:4].rename(columns=str.upper).to_csv(path, index=False)
    found = model.predict(path)
    assert found["label"].tolist() == ["end", "go", "end", "go"]
    served = pd.DataFrame(Scorer(model.classifier)(rows[:4].to_dict("records")))
    assert served["go"].tolist() == pytest.approx(found["go"].tolist(), abs=1e-5)
    rows[ASR[:3]].to_csv(path, index=False)
    for unfit in (path, wavs[0]):
        with pytest.raises(eartune.InputError, match="asr_duration"):
            model.predict(unfit)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    dialogues.write_corpus(folder, dialogues=5, overlaps=4)
    return folder


@pytest.fixture(scope="module")
def judge(train, calls):
    corpus = {name: calls / f"{name}.csv" for name in ("overlaps", "words", "recordings")}
    corpus |= {"context": {"before": 0.5}, "channels": "channel"}
    return train("calls", corpus, features=["overlap-acoustic", "ngrams"])


def test_a_call_is_cut_as_in_training(cli, judge, calls, tmp_path):
    scored = eartune.evaluate(judge)
    labelled = scored.corpus.columns
    (dialogue,) = set(labelled["dialogue"])
    call, grid = calls / "audio" / f"{dialogue}.wav", tmp_path / "call.TextGrid"
    options = ["--words", calls / "words.csv", "--json", "--output", grid]
    rows = json.loads(cli("predict", judge.reference, call, *options)[1])["predictions"]
    assert [row["overlapper"] for row in rows] == labelled["overlapper"].tolist()
    found = np.array([list(row["probabilities"].values()) for row in rows])
    assert found == pytest.approx(scored.probabilities, abs=1e-4)

    tiers = textgrid.openTextgrid(grid, False)
    assert tiers.maxTimestamp == pytest.approx(soundfile.info(call).duration)
    written = sorted(one for tier in tiers.tiers if "task" in tier.name for one in tier.entries)
    assert [one.label for one in written] == [row["label"] for row in rows]
    assert [one.start for one in written] == pytest.approx([row["start"] for row in rows], abs=1e-3)


def test_a_call_that_lacks_words_or_sound_says_so(judge, calls):
    for call in (calls / "audio" / "call001.wav", calls / "recordings.csv"):
        with pytest.raises(eartune.InputError, match="add --words"):
            judge.predict(call)
    with pytest.raises(eartune.InputError, match="holds only words"):
        judge.predict(calls / "words.csv")


def test_a_file_for_each_speaker_needs_a_table(judge, calls, wavs):
    with pytest.raises(eartune.InputError, match=r"are mono.*recordings\.csv"):
        judge.predict(wavs[:2], words=calls / "words.csv")


@pytest.mark.parametrize(
    ("shift", "starts"), [(0, []), (4, [12.89, 27.82, 29.12, 35.62, 42.49, 43.45])]
)
def test_a_real_call_has_overlaps_once_a_channel_is_shifted(judge, shared, tmp_path, shift, starts):
    harper = shared / "data" / "harper-valley-call"
    words = pd.read_csv(harper / "words.csv").assign(dialogue="call")
    words.loc[words["speaker"] == "agent", ["start", "end"]] += shift
    words.round(3).to_csv(tmp_path / "words.csv", index=False)
    (tmp_path / "recordings.csv").write_text(
        f"dialogue,speaker,file,offset\ncall,caller,{harper}/caller.wav,0\n"
        f"call,agent,{harper}/agent.wav,{2.051 + shift}\n"
    )
    for name in ("out.csv", "out.TextGrid"):
        judge.predict(
            tmp_path / "recordings.csv", words=tmp_path / "words.csv", output=tmp_path / name
        )
    found = pd.read_csv(tmp_path / "out.csv")
    assert found["start"].tolist() == pytest.approx(starts, abs=0.01)
    assert found[list(judge.classes)].sum(axis=1).tolist() == pytest.approx([1] * len(starts))
    tiers = textgrid.openTextgrid(tmp_path / "out.TextGrid", False).tiers
    # The model has only known synthetic speech, so each real overlap gets a warning too.
    for kind in ("task", "probabilities", "warning"):
        entries = [entry for tier in tiers if kind in tier.name for entry in tier.entries]
        assert len(entries) == len(starts)


@pytest.fixture(scope="module")
def live_judge(train, calls):
    corpus = {name: calls / f"{name}.csv" for name in ("overlaps", "recordings")}
    return train("live", corpus | {"first": 0.5}, features="overlap-acoustic", model="ridge")


def test_a_live_call_is_answered_in_time_and_as_its_file_is(live_judge, calls):
    call = calls / "audio" / "call001.wav"
    samples, rate = soundfile.read(call, dtype="int16")
    stream = live_judge.stream(rate)
    answers = []
    for first in range(0, len(samples), 400):
        for answer in stream.feed(samples[first : first + 400]):
            assert first / rate < answer["start"] + 0.5
            assert answer.pop("end") is None
            answers.append(answer)
    assert stream.finish() == []
    whole = live_judge.predict(call).drop(columns=["dialogue", "end"])
    assert len(whole) == 4
    assert answers == [pytest.approx(row, abs=1e-6) for row in plain_rows(whole)]


def test_raw_standard_input_is_stereo_for_a_call(cli, live_judge, calls, tmp_path, monkeypatch):
    call = calls / "audio" / "call001.wav"
    soundfile.read(call, dtype="int16")[0].astype("<i2").tofile(tmp_path / "call.raw")
    with (tmp_path / "call.raw").open() as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        out = cli("predict", live_judge.reference, "-", "--rate", 8000, "--json")[1]
    found = [json.loads(line)["probabilities"]["competitive"] for line in out.splitlines()]
    assert found == pytest.approx(live_judge.predict(call)["competitive"].tolist(), abs=1e-6)


def test_what_cannot_be_a_live_call_is_named(judge, live_judge, calls, capsys):
    with pytest.raises(eartune.InputError, match=r"needs .*text_1"):
        judge.stream(8000)
    with pytest.raises(eartune.InputError, match="no timeline"):
        live_judge.stream(8000, window=2)
    mix = soundfile.read(calls / "audio" / "call001.wav")[0].mean(axis=1)
    with pytest.raises(eartune.InputError, match="two channels"):
        live_judge.stream(8000).feed(mix)
    with pytest.raises(eartune.InputError, match="transpose"):
        live_judge.stream(8000).feed([mix, mix])
    assert live_judge.stream(8000).feed(np.c_[mix, mix]) == []
    assert "the same sound" in capsys.readouterr().err
