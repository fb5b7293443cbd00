import json
import os
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
from encoders import REFERENCES, copy_of, noise, whisper_tiny
from ml_dtypes import bfloat16
from safetensors.numpy import load_file, save_file

from eartune.data_io.errors import InputError
from eartune.features.encoders.checkpoint import download, open_checkpoint
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.whisper.recogniser import AsrMeta


@pytest.fixture
def folder(tmp_path):
    return copy_of("xls-r", tmp_path)


def change_settings(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | settings))


def test_the_version_follows_the_content_and_not_its_place(folder):
    versions = [Embeddings(model=folder).version()]
    assert versions == [Embeddings(model=REFERENCES / "xls-r").version()]
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")
    versions.append(Embeddings(model=folder).version())
    change_settings(folder / "preprocessor_config.json", do_normalize=False)
    versions.append(Embeddings(model=folder).version())
    assert len(set(versions)) == 3


def test_a_sharded_bfloat16_checkpoint_gives_nearly_the_same_embeddings(folder):
    extractor = Embeddings(model=folder, precision="float32")
    expected = extractor.extract(noise(8_000))["embeddings"]
    tensors = list(load_file(folder / "model.safetensors").items())
    (folder / "model.safetensors").unlink()
    for shard in 0, 1:
        part = {name: tensor.astype(bfloat16) for name, tensor in tensors[shard::2]}
        save_file(part, folder / f"model-0000{shard + 1}-of-00002.safetensors")
        if shard == 0:
            with pytest.raises(InputError, match="is not a whole checkpoint: it lacks"):
                extractor.prepare()
    found = extractor.extract(noise(8_000))["embeddings"]
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("model.safetensors", None, "(?s)no model.safetensors.*pickles.*save_pretrained"),
        ("model.safetensors", "cut short", "model.safetensors is damaged"),
        ("config.json", "{", "no readable config.json"),
        ("config.json", "[]", "should hold a JSON object"),
        ("config.json", '{"model_type": "bert"}', "bert, but should have one of whisper, wav2vec2"),
        ("config.json", '{"model_type": "hubert"}', "lacks the setting num_hidden_layers"),
        ("preprocessor_config.json", None, "no readable preprocessor_config.json"),
        ("preprocessor_config.json", '{"sampling_rate": 8000}', "takes 8000 Hz"),
    ],
)
def test_an_unusable_folder_is_explained(folder, name, text, message):
    (folder / name).unlink()
    if text is not None:
        (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Embeddings(model=folder).prepare()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_conv_pos_embedding_groups": 4}, "do not fit together"),
        ({"hidden_size": 32}, "do not fit together"),
        ({"hidden_act": "relu"}, "only gelu is supported"),
    ],
)
def test_settings_that_the_graph_cannot_follow_are_refused(folder, settings, message):
    change_settings(folder / "config.json", **settings)
    with pytest.raises(InputError, match=message):
        Embeddings(model=folder).prepare()


def test_weights_that_are_not_numbers_are_refused(folder):
    tensors = load_file(folder / "model.safetensors")
    tensors["feature_projection.projection.bias"][0] = np.nan
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"projection\.bias is not finite"):
        Embeddings(model=folder).prepare()


def test_a_missing_folder_is_explained(tmp_path):
    with pytest.raises(InputError, match="absent is not a folder"):
        Embeddings(model=tmp_path / "absent").prepare()


def test_a_relative_folder_is_stored_whole(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    monkeypatch.chdir(tmp_path)
    assert Embeddings(model="mine").model == str(tmp_path.resolve() / "mine")


@pytest.mark.parametrize(
    ("extractor", "module", "extra"),
    [(Embeddings(), "safetensors", "embeddings"), (AsrMeta(), "ctranslate2", "asr")],
)
def test_a_missing_extra_is_named(extractor, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        extractor.prepare()


@pytest.mark.skipif(huggingface_hub.is_offline_mode(), reason="it downloads a small file")
def test_a_partly_downloaded_checkpoint_is_completed(tmp_path, monkeypatch, request):
    name = whisper_tiny()
    whole = open_checkpoint(name)
    repository = tmp_path / "models--openai--whisper-tiny"
    snapshot = repository / "snapshots" / whole.folder.name
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to(whole.folder / "model.safetensors")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    request.addfinalizer(download.cache_clear)
    # The first time the hub has no list of the files, and the second time it has one.
    for _ in range(2):
        (snapshot / "config.json").unlink(missing_ok=True)
        download.cache_clear()
        completed = open_checkpoint(name)
        assert (completed.folder, completed.config) == (snapshot, whole.config)


def test_a_fresh_process_extracts_offline_and_unprepared_without_tensorflow():
    script = f"""
import sys, numpy
from eartune.features.encoders import embeddings
from eartune.features.whisper import recogniser
assert not {{"ctranslate2", "huggingface_hub", "onnx", "onnxruntime"}} & set(sys.modules)
embeddings.Embeddings(model={whisper_tiny()!r}).extract(numpy.zeros(320, "f"))
assert not {{"tensorflow", "torch"}} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True
    )
