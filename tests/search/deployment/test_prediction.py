import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

import eartune
from eartune.search.deployment.windows import windows

RATE = 16_000


def shares(table):
    return table[["human", "machine"]].to_numpy()


def silence(path, seconds):
    soundfile.write(path, np.zeros(seconds * 1000, np.int16), 1000)
    return path


def test_files_folders_manifests_and_arrays_agree_with_evaluation(svm, manifest, wavs):
    listed = svm.predict(manifest)
    assert list(listed.columns) == ["label", "human", "machine", "warning"]
    assert listed.index.tolist() == pd.read_csv(manifest)["file"].tolist()
    scored = eartune.evaluate(svm)
    tested = listed.loc[scored.corpus.examples["name"]]
    assert shares(tested) == pytest.approx(scored.probabilities, abs=1e-5)

    assert shares(svm.predict(wavs[0].parent)) == pytest.approx(shares(listed), abs=1e-5)
    assert shares(svm.predict(wavs[:2])) == pytest.approx(shares(listed)[:2], abs=1e-5)
    arrays = [soundfile.read(wav, dtype="int16")[0] for wav in wavs[:2]]
    assert shares(svm.predict(arrays, RATE)) == pytest.approx(shares(listed)[:2], abs=1e-5)
    rated = [{"array": array, "sampling_rate": RATE} for array in arrays]
    assert shares(svm.predict(rated)) == pytest.approx(shares(listed)[:2], abs=1e-5)
    assert shares(svm.predict(rated[0])) == pytest.approx(shares(listed)[:1], abs=1e-5)


def test_many_examples_are_answered_in_batches_as_they_are_at_once(svm, manifest, monkeypatch):
    at_once = svm.predict(manifest)
    monkeypatch.setattr("eartune.search.deployment.inference.EXAMPLES_AT_ONCE", 25)
    pd.testing.assert_frame_equal(svm.predict(manifest), at_once, atol=1e-5)


def test_rows_in_memory_serve_as_a_manifest(svm, wavs, monkeypatch):
    expected = pytest.approx(shares(svm.predict(wavs[:2])), abs=1e-5)
    monkeypatch.chdir(wavs[0].parent)
    assert shares(svm.predict(pd.DataFrame({"file": [wav.name for wav in wavs[:2]]}))) == expected
    arrays = [soundfile.read(wav, dtype="int16")[0] for wav in wavs[:2]]
    found = svm.predict({"audio": arrays}, RATE)
    assert shares(found) == expected and found.index.tolist() == ["array 0", "array 1"]
    rows = [{"audio": {"array": array, "sampling_rate": RATE}, "label": 0} for array in arrays]
    assert shares(svm.predict(rows)) == expected
    assert svm.predict(rows[1])["human"].item() == pytest.approx(found["human"].iloc[1], abs=1e-5)


def test_a_folder_is_searched_through_links_and_without_hidden_files(svm, wavs, tmp_path, capsys):
    for name in ("calls/a.wav", "calls/._a.wav", "calls/c.dat", "store/b.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(wavs[0], tmp_path / name)
    (tmp_path / "calls" / "linked").symlink_to(tmp_path / "store")
    found = svm.predict(tmp_path / "calls").index.tolist()
    assert found == [f"{tmp_path}/calls/a.wav", f"{tmp_path}/calls/linked/b.wav"]
    assert "c.dat" in capsys.readouterr().err


def test_a_manifest_names_segments_and_channels(svm, wavs, tmp_path):
    left, right = (soundfile.read(wav, dtype="int16")[0][:12_000] for wav in wavs[:2])
    soundfile.write(tmp_path / "both.wav", np.c_[left, right], RATE)
    (tmp_path / "m.csv").write_text("File;Start;End;Channel\nboth.wav;0,25;0,75;right\n")
    found = svm.predict(tmp_path / "m.csv")
    assert found.loc["both.wav", ["start", "end", "channel"]].tolist() == [0.25, 0.75, 1]
    assert shares(found) == pytest.approx(shares(svm.predict(right[4000:], RATE)), abs=1e-5)


def test_all_unusable_input_is_reported_at_once(cli, pulled, wavs, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    (tmp_path / "empty").mkdir()
    (tmp_path / "m.csv").write_text("file\nbad.wav\nlost.wav\n")
    silence(tmp_path / "hour.wav", 3600)
    names = ["gone.wav", "bad.wav", "empty", "hour.wav", "m.csv"]
    status, out, error = cli("predict", pulled, wavs[0], *(tmp_path / name for name in names))
    assert (status, out) == (2, "")
    for text in ("gone.wav does not", "bad.wav cannot", "empty holds no", "row 3  lost.wav does"):
        assert text in error
    assert "hour.wav lasts 3600 s" in error and "--timeline" in error


def test_a_long_recording_gets_one_label_only_when_asked(svm, wavs, monkeypatch):
    monkeypatch.setattr("eartune.search.deployment.examples.LONGEST_CLIP_SECONDS", 0.1)
    with pytest.raises(eartune.InputError, match="--whole"):
        svm.predict(wavs[0])
    assert len(svm.predict(wavs[0], whole=True)) == 1


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.zeros(100), None, "need their `rate`"),
        (np.zeros((5, 8000)), RATE, "channels or clips"),
        (np.zeros(200_000), 1000, "timeline"),
        ({"array": np.zeros(100), "sampling_rate": 8000}, RATE, "`sampling_rate` is 8000"),
        ({"samples": 3}, None, "no file column"),
        (7, None, "got 7"),
        (b"RIFF", None, "one or more paths"),
        ([], None, "one or more"),
        ([0.1, 0.2], RATE, "NumPy arrays"),
    ],
)
def test_unclear_arrays_are_refused(svm, audio, rate, message):
    with pytest.raises(eartune.InputError, match=message):
        svm.predict(audio, rate)


def test_output_is_written_and_never_overwritten(cli, svm, pulled, wavs, tmp_path):
    out = tmp_path / "out.csv"
    assert cli("predict", pulled, *wavs[:2], "--output", out)[0] == 0
    written = pd.read_csv(out, index_col="file", dtype={"warning": "str"})
    pd.testing.assert_frame_equal(written, svm.predict(wavs[:2]))
    before = out.read_bytes()
    assert cli("predict", pulled, wavs[2], "--output", out)[0] == 2
    assert out.read_bytes() == before
    assert "one recording" in cli("predict", pulled, *wavs[:2], "-o", tmp_path / "a.TextGrid")[2]

    label = svm.predict(wavs[0], output=tmp_path / "a.TextGrid")["label"].item()
    (interval,) = textgrid.openTextgrid(tmp_path / "a.TextGrid", False).getTier("addressee").entries
    assert tuple(interval) == (0, pytest.approx(soundfile.info(wavs[0]).duration, abs=1e-3), label)


@given(st.floats(0.01, 100), st.floats(0.1, 10), st.floats(0.1, 1))
def test_windows_cover_a_recording_at_full_length(seconds, length, share):
    spans = np.array(windows(0, seconds, length=length, hop=length * share))
    assert (spans[0, 0], spans[-1, 1]) == pytest.approx((0, seconds), abs=2e-3)
    assert np.diff(spans) == pytest.approx(min(length, seconds), abs=1e-5)
    assert (spans[1:, 0] <= spans[:-1, 1] + 1e-5).all() and (np.diff(spans[:, 0]) > 0).all()


def test_a_timeline_labels_each_window_as_a_clip(cli, svm, pulled, wavs, tmp_path, monkeypatch):
    signal = np.concatenate([soundfile.read(wav, dtype="int16")[0] for wav in wavs[:8]])[:88_000]
    soundfile.write(tmp_path / "long.flac", signal, RATE)
    grid = tmp_path / "long.TextGrid"
    options = ["--timeline", "--window", 2, "--hop", 1, "--json", "-o", grid]
    rows = json.loads(cli("predict", pulled, tmp_path / "long.flac", *options)[1])["predictions"]
    spans = [(0, 2), (1, 3), (2, 4), (3, 5), (3.5, 5.5)]
    assert [(row["start"], row["end"]) for row in rows] == spans
    clips = svm.predict([signal[int(a * RATE) : int(b * RATE)] for a, b in spans], RATE)
    found = np.array([list(row["probabilities"].values()) for row in rows])
    assert found == pytest.approx(shares(clips), abs=1e-5)

    tiers = textgrid.openTextgrid(grid, False)
    steps, runs = (tiers.getTier(name).entries for name in ("probabilities", "addressee"))
    assert [step.end for step in steps] == [1.5, 2.5, 3.5, 4.25, 5.5]
    run_labels = [next(run.label for run in runs if run.end >= step.end) for step in steps]
    assert run_labels == clips["label"].tolist()
    assert len(runs) == 1 + (clips["label"].to_numpy()[1:] != clips["label"].to_numpy()[:-1]).sum()

    monkeypatch.setattr("eartune.search.deployment.inference.WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr("eartune.search.deployment.inference.SECONDS_PER_BATCH", 2)
    on_workers = svm.timeline(signal, RATE, window=2, hop=1)
    assert shares(on_workers) == pytest.approx(found, abs=1e-5)


def test_a_pulled_svm_needs_no_home_cache_or_heavy_import(svm, pulled, wavs, tmp_path):
    shutil.copytree(pulled, tmp_path / "model")
    shutil.copy(wavs[0], tmp_path / "a.wav")
    command = [sys.executable, "-X", "importtime", "-m", "eartune", "predict", "model", "a.wav"]
    environment = os.environ | {"EARTUNE_HOME": "home", "EARTUNE_CACHE": "cache"}
    done = subprocess.run(
        [*command, "--json"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    (row,) = json.loads(done.stdout)["predictions"]
    answer = svm.predict(wavs[0]).iloc[0]
    expected = pytest.approx(answer[["human", "machine"]].to_dict(), abs=1e-5)
    place = {"file": "a.wav", "warning": None}
    assert row == place | {"label": answer["label"], "probabilities": expected}
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    heavy = {"tensorflow", "mlflow", "sklearn", "optuna", "matplotlib", "scipy._lib._array_api"}
    assert "opensmile.core.lib" in imported and not imported & heavy
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "model"]
