"""What users do to their audio, cache, project folder and runs between two commands."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import soundfile
import yaml
from audit import assert_whole, client, runs, wait_until
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

import eartune
from eartune.features.cache import Store, rows_of
from eartune.features.extraction import Extraction
from eartune.search.storage.home import Home, file_name
from eartune.search.study.plan import make_plan
from eartune.search.tracking.runs import metric_name


def reverse(audio):
    signal, rate = soundfile.read(audio, dtype="int16")
    soundfile.write(audio, signal[::-1], rate)


@given(st.sampled_from(["f32", "index"]), st.floats(0, 0.999), st.booleans())
def test_damage_to_the_cache_is_a_miss_and_never_a_wrong_feature(
    tmp_path_factory, suffix, where, cut
):
    store = Store(tmp_path_factory.mktemp("store"))
    clips = {f"k{n}": np.random.default_rng(n).random((n + 1, 3), np.float32) for n in range(4)}
    for key, matrix in clips.items():
        store.append("first", key, matrix)
    data = bytearray((path := store.folder / f"first.{suffix}").read_bytes())
    data[place := int(where * len(data))] ^= 0x80
    path.write_bytes(data[:place] if cut else data)
    missed = clips.keys() - store.find(clips)
    assert missed
    for key in missed:
        store.append("second", key, clips[key])
    rows = rows_of(list(clips), store.find(clips))
    for index, matrix in enumerate(clips.values()):
        np.testing.assert_array_equal(rows[index], matrix)


def test_edited_audio_is_extracted_again_and_never_cached_under_its_old_key(
    tmp_path, own_manifest, make_study, monkeypatch
):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    study = make_study(
        corpora={"voices": {"manifest": own_manifest}}, features="waveform", model="e2e"
    )

    def extraction():
        plan = make_plan(study, Home.at(tmp_path / "home"))
        return Extraction(plan.corpora, plan.frontend)

    begun = extraction()
    reverse(audio := own_manifest.parent / "audio/s01_001.wav")
    with pytest.raises(eartune.InputError, match=r"s01_001\.wav has changed"):
        begun.finish()
    before = extraction().finish()[0].numeric["waveform"][0][0]
    reverse(audio)
    assert (again := extraction()).misses == 1
    assert not np.array_equal(again.finish()[0].numeric["waveform"][0][0], before)


def test_resuming_with_other_settings_or_data_shows_the_difference(home, own_manifest, make_study):
    trained = eartune.load_model("voices.addressee/1", home=home).classifier.record.groups["train"]
    reverse(own_manifest.parent / f"audio/{trained[0]}_002.wav")
    study = make_study(
        name="svm",
        corpora={"voices": {"manifest": own_manifest}},
        features="egemaps",
        space={"C": [1, 2]},
    )
    with pytest.raises(eartune.InputError) as refusal:
        eartune.run_study(study, home=home)
    assert 'features.svm: was [["compare"]], now [["egemaps"]]' in str(refusal.value)
    assert "space.svm.C: was not given, now [1.0, 2.0]" in str(refusal.value)
    assert str(refusal.value).count(".wav") == 1
    assert f"(audio/{trained[0]}_002.wav)" in str(refusal.value)
    assert len(eartune.list_trials("svm", home=home)) == 3


def test_a_project_goes_on_where_it_is_moved_or_copied(tmp_path, home, own_manifest, write_study):
    study = write_study(corpora={"voices": {"manifest": "corpus/manifest.csv"}}, trials=1)
    (first := tmp_path / "my 100% étude #1?").mkdir()
    for path in (home, own_manifest.parent, study):
        shutil.move(path, first)
    eartune.run_study(first / study.name, home=first / "mlruns", workers=1)
    assert not list(first.glob("mlruns/*.db-*")), "each database is one file at rest"
    score = eartune.evaluate("voices.guess", home=first / "mlruns").uar

    def contents():
        return {path: path.read_bytes() for path in first.rglob("*") if path.is_file()}

    before = contents()
    copy = shutil.copytree(first, tmp_path / "копия %20 it's")
    eartune.run_study(copy / study.name, home=copy / "mlruns", trials=6, workers=1)
    assert contents() == before
    shutil.rmtree(first)
    home = copy.rename(tmp_path / "renamed %41") / "mlruns"
    assert eartune.evaluate("voices.guess/1", home=home).uar == score
    assert_whole(home, "guess", 6, "voices.guess")
    for version in eartune.list_models(home=home):
        assert Path(unquote(urlsplit(version.source).path)).is_relative_to(home)
        (model,) = (item for item in client(home).list_artifacts(version.run_id) if item.is_dir)
        files = client(home).list_artifacts(version.run_id, model.path)
        assert f"{model.path}/MLmodel" in [item.path for item in files]
    assert [path.name for path in tmp_path.iterdir() if path.name != "script"] == ["renamed %41"]


def test_a_home_can_be_replaced_under_a_running_python(home, searched_home):
    assert eartune.promote("voices.addressee/1", alias="mine", home=home).aliases
    shutil.rmtree(home)
    shutil.copytree(searched_home, home)
    assert "mine" not in eartune.list_models(home=home)[0].aliases


def test_users_text_stays_text(tmp_path, home, manifest, write_study):
    name, task, corpora = "../it's \"a\" `b` %s' or 1=1", "émotion+.. 2.", ["a+b", "a_b"]
    labels = {"human": "../h'uman`", "machine": "[b]a/b%[/b]"}
    study = write_study(
        task=task, corpora={name: {"manifest": str(manifest), "labels": labels} for name in corpora}
    )
    study.write_text(yaml.safe_dump(yaml.safe_load(study.read_text()) | {"name": name}))
    for trials in (1, 2):
        best = eartune.run_study(study, home=home, trials=trials, workers=1).best
    metrics = client(home).get_run(best.run_id).data.metrics
    assert len([key for key in metrics if key.startswith("dev_uar_a_b")]) == 2
    assert len([run for run in runs(home) if run.data.tags["study"] == name]) == 3
    for corpus in corpora:
        assert set(eartune.load_model(f"{corpus}.{task}", home=home).classes) == {*labels.values()}
    assert {path.name for path in tmp_path.iterdir()} == {"mlruns", "script", study.name}


@given(st.lists(st.text() | st.text("./+_ aA"), min_size=2, max_size=2, unique=True))
def test_any_two_texts_give_two_usable_keys_and_file_names(texts):
    keys, files = set(map(metric_name, texts)), {file_name(text).lower() for text in texts}
    assert len(keys) == len(files) == 2
    for key in keys:
        _validate_metric_name(key)
    assert all(Path(file).name == file and not file.startswith((".", "-")) for file in files)


def test_deleting_in_mlflow_or_the_checkpoints_breaks_no_search(home, write_study, script):
    study, mlflow = write_study(trials=2), client(home)

    def delete_runs():
        for run in runs(home):
            mlflow.delete_run(run.info.run_id)

    (script / "1.hold").touch()
    with ThreadPoolExecutor() as threads:
        search = threads.submit(eartune.run_study, study, home=home, workers=1)
        wait_until(lambda: (script / "1.started").exists() or search.done())
        delete_runs()
        (script / "1.hold").unlink()
    best = search.result().best
    weights = eartune.load_model("voices.guess", home=home).classifier.members[0].weights
    for delete in (
        lambda: mlflow.delete_model_version("voices.guess", "1"),
        lambda: (mlflow.delete_registered_model("voices.guess"), delete_runs()),
        lambda: mlflow.delete_experiment(mlflow.get_experiment_by_name("guess").experiment_id),
        lambda: (
            mlflow.delete_registered_model("voices.guess"),
            shutil.rmtree(home / "checkpoints"),
        ),
    ):
        delete()
        assert eartune.run_study(study, home=home, workers=1).best == best
        assert (
            eartune.load_model("voices.guess", home=home).classifier.members[0].weights == weights
        )
