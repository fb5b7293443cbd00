"""Exported files, run in plain ONNX Runtime, against `predict`."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import opensmile
import pandas as pd
import pytest
import soundfile
import soxr
from encoders import REFERENCES
from projects import FIRST_RELEASE, unpack
from untrained import model_of

import eartune
from eartune.models.export import whole
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.search.deployment.inference import infer_audio

NODE_EXAMPLE = Path(__file__).parents[3] / "examples" / "node"
PREPARED = {"trim": True, "normalise_level": True}
ENCODER = {"model": str(REFERENCES / "wav2vec2"), "layers": [0.5, 1], **PREPARED}
FLOAT_WAVLM = ENCODER | {"model": str(REFERENCES / "wavlm"), "precision": "float32"}


@pytest.fixture(autouse=True)
def few_examples(monkeypatch):
    monkeypatch.setattr("eartune.search.exporting.examples.MOST_EXAMPLES", 3)


@pytest.fixture(scope="module")
def clips(wavs):
    """A clip as it is, a quiet one between pauses, and one shorter than a window."""
    first, second, third = (soundfile.read(wav, dtype="float32")[0] for wav in wavs[:3])
    return [first, np.pad(second / 20, 9_000), third[2_000:6_000]]


def opened(path):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return session, session.get_modelmeta().custom_metadata_map


def outputs_for(session, clips):
    return np.array([session.run(None, {"audio": clip})[0] for clip in clips])


def default_like(svm):
    """An ensemble such as `model: auto` finds, on a tiny 8-bit encoder."""
    sets = {"embeddings": ENCODER, "embeddings-frames": ENCODER}
    members = [("ridge", "embeddings", {}), ("attention", "embeddings-frames", {"window": 0.5})]
    return model_of(svm, sets, members)


AUDIO_MODELS = {
    "lstm": ("logmel", PREPARED, {"crops": "sliding", "window": 0.5}),
    "lstm at 8 kHz": ("logmel", PREPARED | {"sample_rate": 8_000}, {}),
    "e2e": ("waveform", {}, {"filters": 2, "window": 0.4}),
    "svm": ("embeddings", FLOAT_WAVLM, {"kernel": "rbf", "layer": 1, "pooling": "mean"}),
    "dnn": ("embeddings", FLOAT_WAVLM, {"layer": "all", "pooling": "mean+std"}),
    "attention": ("embeddings-frames", FLOAT_WAVLM, {"layer": "all"}),
    "finetune": ("embeddings-activations", FLOAT_WAVLM, {"window": 0.5, "blocks": 1}),
}


@pytest.mark.parametrize("case", AUDIO_MODELS)
def test_each_family_goes_from_samples_to_what_predict_says(case, svm, clips, tmp_path):
    name, settings, params = AUDIO_MODELS[case]
    model = model_of(svm, {name: settings}, [(case.split()[0], name, params)])
    result = eartune.export(model, tmp_path / "model.onnx")
    session, _ = opened(result.path)
    expected = model.predict(clips, 16_000)[model.classes].to_numpy()
    assert np.ptp(expected, axis=0).max() > 1e-3
    np.testing.assert_allclose(outputs_for(session, clips), expected, atol=1e-4)


def test_an_ensemble_answers_for_long_clips_and_not_for_silence(svm, clips, tmp_path):
    model = default_like(svm)
    session, metadata = opened(eartune.export(model, tmp_path / "model.onnx").path)
    two_pieces = np.resize(clips[0], 31 * 16_000 + 1)
    examples = [*clips, two_pieces, np.zeros(8_000, np.float32)]
    expected = model.predict(examples, 16_000)[model.classes].to_numpy()
    assert np.isnan(expected).any(axis=1).tolist() == [False] * 4 + [True]
    np.testing.assert_allclose(outputs_for(session, examples), expected, atol=1e-4)
    assert [value.name for value in session.get_outputs()] == ["probabilities"]
    assert json.loads(metadata["classes"]) == model.classes
    assert metadata["sample_rate"] == "16000"


def test_the_encoder_ends_with_the_last_layer_in_use(svm, tmp_path):
    for layer, blocks in (0.5, 1), (1, 2):
        model = model_of(svm, {"embeddings": ENCODER}, [("ridge", "embeddings", {"layer": layer})])
        exported = onnx.load(eartune.export(model, tmp_path / "model.onnx").path)
        (loop,) = (node for node in exported.graph.node if node.op_type == "Loop")
        nodes = loop.attribute[0].g.node
        assert [node.op_type for node in nodes].count("Softmax") == blocks
        assert {node.domain for node in (*nodes, *exported.graph.node)} == {""}


def test_a_users_onnx_encoder_goes_inside_without_its_notes(svm, clips, tmp_path):
    text = """
        <ir_version: 8, opset_import: ["": 13]>
        mine (float[batch, samples] wave) => (float[batch, 2, frames] hidden) {
            axes = Constant <value = int64[1] {1}> ()
            kernel = Constant <value = float[2, 1, 2] {9.0, -9.0, 5.0, 4.0}> ()
            signal = Unsqueeze(wave, axes)
            sums = Conv <strides = [320]> (signal, kernel)
            hidden = Abs(sums)
        }
    """
    encoder = onnx.parser.parse_model(text)
    encoder.graph.node[-1].doc_string = "File /home/someone/convert.py"
    onnx.save(encoder, tmp_path / "mine.onnx")
    sets = {"embeddings": {"model": str(tmp_path / "mine.onnx")}}
    model = model_of(svm, sets, [("ridge", "embeddings", {})])
    path = eartune.export(model, tmp_path / "model.onnx").path
    expected = model.predict(clips, 16_000)[model.classes]
    np.testing.assert_allclose(outputs_for(opened(path)[0], clips), expected, atol=1e-4)
    assert b"someone" not in path.read_bytes()


LINES = np.array([[0.5, 2.0], [1.0, -1.0]], np.float32)


def test_regression_gives_values_and_their_intervals(svm, clips, tmp_path):
    task = Regression(("age", "fluency"), errors=((-4.0, 5.0), (-1.0, 0.5)))
    scaling = np.array([[40, 6], [10, 2]], np.float32)
    members = [("lstm", "logmel", {"window": 0.5})]
    model = model_of(svm, {"logmel": {}}, members, task, calibration=LINES, scaling=scaling)
    session, metadata = opened(eartune.export(model, tmp_path / "model.onnx").path)
    expected = model.predict(clips, 16_000)
    (values,) = session.run(["values"], {"audio": clips[0]})
    for name, value, (below, above) in zip(
        json.loads(metadata["classes"]), values, json.loads(metadata["intervals"]), strict=True
    ):
        answer = expected.iloc[0][[f"{name}_low", f"{name}_value", f"{name}_high"]].tolist()
        assert [value + below, value, value + above] == pytest.approx(answer, abs=1e-4)


def test_multilabel_gives_probabilities_and_their_thresholds(svm, clips, tmp_path):
    task = Multilabel(("cough", "laugh"), thresholds=(0.1, 0.9))
    members = [("lstm", "logmel", {"window": 0.5})]
    model = model_of(svm, {"logmel": {}}, members, task, calibration=LINES)
    session, metadata = opened(eartune.export(model, tmp_path / "model.onnx").path)
    expected = model.predict(clips, 16_000)
    found = outputs_for(session, clips)
    np.testing.assert_allclose(found, expected[model.classes], atol=1e-4)
    names = np.array(json.loads(metadata["classes"]))
    labels = [";".join(names[row >= json.loads(metadata["thresholds"])]) for row in found]
    assert labels == expected["label"].tolist()


def test_a_screening_model_has_its_threshold_and_its_second_calibration(svm, clips, tmp_path):
    task = Classification(("als", "control"), threshold=0.3, pooled_temperature=0.5)
    model = model_of(svm, {"embeddings": ENCODER}, [("ridge", "embeddings", {})], task)
    record = model.classifier.record.model_copy(update={"decide_by": "speaker"})
    model = replace(model, classifier=replace(model.classifier, record=record))
    session, metadata = opened(eartune.export(model, tmp_path / "model.onnx").path)
    expected = model.predict(clips[0], 16_000)[model.classes]
    np.testing.assert_allclose(outputs_for(session, clips[:1]), expected, atol=1e-4)
    assert (metadata["positive"], metadata["threshold"]) == ("als", "0.3")


def test_opensmile_itself_makes_the_input_as_the_export_says(svm, clips, tmp_path):
    model = model_of(svm, {"egemaps": PREPARED}, [("svm", "egemaps", {})])
    result = eartune.export(model, tmp_path / "model.onnx")
    assert "model.speech.onnx" in result.inputs["egemaps"]
    assert "FeatureSet.eGeMAPSv02, FeatureLevel.Functionals" in result.inputs["egemaps"]
    preparation, _ = opened(result.preparation)
    (speech,) = preparation.run(["egemaps"], {"audio": clips[1]})
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    features = smile.process_signal(speech, 16_000).to_numpy()[0]
    found = opened(result.path)[0].run(None, {"egemaps": features})
    np.testing.assert_allclose(found, model.predict(clips[1], 16_000)[model.classes], atol=1e-4)
    assert preparation.run(None, {"audio": np.zeros(8_000, np.float32)})[0].size == 0


def test_a_table_with_an_empty_cell_and_words_are_inputs(svm, tmp_path):
    members = [
        ("svm", "table+ngrams", {"vocabulary": 6, "longest_ngram": 2, "ngram_scaling": "z"}),
        ("dnn", "ngrams", {"vocabulary": 4, "longest_ngram": 1}),
        ("text-cnn", "tokens", {"vocabulary": 2}),
    ]
    model = model_of(svm, {"table": {}, "ngrams": {}, "tokens": {}}, members)
    result = eartune.export(model, tmp_path / "model.onnx")
    session, metadata = opened(result.path)
    assert result.checked_on == "4 synthetic examples"
    assert json.loads(metadata["columns"]) == {"table": ["pitch", "jitter"]}

    words = ["please", "go", "zebra"]
    terms = ["1:please", "1:go", "1:zebra", "1:<s> please", "1:please go", "1:go zebra"]
    vocabulary = json.loads(metadata["vocabulary"])
    feed = {
        "table": np.array([0.7, np.nan], np.float32),
        "ngrams": np.array([terms.count(term) for term in vocabulary], np.float32),
        "tokens": np.array([[vocabulary.index(w) + 2 if w in vocabulary else 1 for w in words]]),
    }
    row = {"pitch": [0.7], "jitter": [np.nan], "text": ["Please, go zebra!"]}
    pd.DataFrame(row).to_csv(tmp_path / "new.csv", index=False)
    expected = model.predict(tmp_path / "new.csv")[model.classes]
    np.testing.assert_allclose(session.run(None, feed), expected, atol=1e-4)


def test_the_command_checks_a_registered_model_on_its_dev_clips(cli, searched_home, tmp_path):
    path = tmp_path / "new" / "model.onnx"
    status, out, _ = cli("export", "voices.addressee/2", path, "--home", searched_home, "--json")
    report = json.loads(out)
    assert (status, report["path"], report["checked_on"]) == (0, str(path), "3 dev examples")
    assert report["difference"] < 1e-4
    assert [value.name for value in opened(path)[0].get_inputs()] == list(report["inputs"])


def test_the_file_names_no_path_and_no_speaker(svm, manifest, tmp_path):
    model = default_like(svm)
    path = eartune.export(model, tmp_path / "model.onnx").path
    metadata = opened(path)[1]
    assert "## Licence" in metadata["model_card"]
    for folder in manifest.parent, REFERENCES, tmp_path, model.classifier.record.home:
        assert bytes(Path(folder)) not in path.read_bytes()
    for speaker in pd.read_csv(manifest)["speaker"].unique():
        assert speaker not in json.dumps(metadata)


def test_a_mismatch_is_refused(svm, tmp_path, monkeypatch):
    monkeypatch.setattr(whole, "add_calibration", lambda graph, predictions, *_: predictions)
    with pytest.raises(eartune.EartuneError, match="differs from `predict` by up to"):
        eartune.export(svm, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_other_files_and_other_code_are_refused(svm, tmp_path):
    (tmp_path / "theirs.onnx").write_bytes(b"someone else's")
    with pytest.raises(eartune.InputError, match="already exists"):
        eartune.export(svm, tmp_path / "theirs.onnx")
    with pytest.raises(eartune.InputError, match="cannot be written"):
        eartune.export(svm, tmp_path / "theirs.onnx" / "model.onnx")
    members = [replace(svm.classifier.members[0], family="scripted:Scripted")]
    scripted = replace(svm, classifier=replace(svm.classifier, members=members))
    with pytest.raises(eartune.InputError, match="scripted:Scripted is your own code"):
        eartune.export(scripted, tmp_path / "model.onnx")


def test_node_runs_an_export(svm, wavs, tmp_path):
    if not shutil.which("node") or not (NODE_EXAMPLE / "node_modules").is_dir():
        pytest.skip("this needs Node.js, and `npm install` in examples/node")
    model = default_like(svm)
    path = eartune.export(model, tmp_path / "model.onnx").path
    # Without `--liftoff-only`, Node spends seconds on optimising all of ONNX Runtime.
    command = ["node", "--liftoff-only", NODE_EXAMPLE / "predict.mjs", path, *wavs[:3]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    np.testing.assert_allclose(found, model.predict(wavs[:3])[model.classes], atol=0.02)


def test_a_model_of_overlaps_takes_each_speakers_clip(svm, clips, tmp_path):
    sets = {"embeddings": ENCODER, "egemaps": {}}
    model = model_of(svm, sets, [("svm", "embeddings+egemaps", {})], sides=2)
    session, _ = opened(eartune.export(model, tmp_path / "model.onnx").path)
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    feed = {}
    for side, clip in enumerate(clips[:2], start=1):
        feed[f"audio_{side}"] = clip
        feed[f"egemaps_{side}"] = smile.process_signal(clip, 16_000).to_numpy()[0]
    expected = infer_audio(model.classifier, [[(clip, 16_000) for clip in clips[:2]]], longest=3)
    np.testing.assert_allclose(session.run(None, feed), expected.predictions, atol=1e-4)


def test_a_network_of_the_first_release_gives_the_answers_that_it_gave_then(tmp_path):
    home = unpack(FIRST_RELEASE, tmp_path)
    then = json.loads((tmp_path / "expected.json").read_text())["lstm"]
    session, _ = opened(
        eartune.export(tmp_path / "pulled", tmp_path / "model.onnx", home=home).path
    )
    level = opensmile.FeatureLevel.LowLevelDescriptors
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level)
    for file, expected in zip(then["files"], then["probabilities"], strict=True):
        samples = soxr.resample(*soundfile.read(tmp_path / file, dtype="float32"), 16_000)
        frames = smile.process_signal(samples, 16_000).to_numpy()
        np.testing.assert_allclose(
            session.run(None, {"egemaps-lld": frames}), [expected], atol=1e-3
        )
