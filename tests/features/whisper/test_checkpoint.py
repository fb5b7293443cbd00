import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features.whisper.checkpoint import made_once, open_checkpoint
from eartune.features.whisper.conversion import vocabulary
from eartune.features.whisper.embeddings import Embeddings
from eartune.features.whisper.recogniser import AsrMeta


@pytest.fixture
def folder(tiny, tmp_path):
    """A user's folder with whisper-tiny's settings, and no weights yet."""
    shutil.copy(open_checkpoint(tiny).folder / "config.json", tmp_path)
    return tmp_path


def test_the_version_follows_the_weights_and_not_their_place(tiny, folder):
    weights = folder / "model.safetensors"
    shutil.copy(open_checkpoint(tiny).folder / weights.name, weights)
    assert Embeddings(model=folder).version() == Embeddings(model=tiny).version()
    with weights.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")
    assert Embeddings(model=folder).version() != Embeddings(model=tiny).version()


def test_a_sharded_bfloat16_checkpoint_gives_nearly_the_same_embeddings(tiny, folder):
    from ml_dtypes import bfloat16
    from safetensors.numpy import save_file

    tensors = list(open_checkpoint(tiny).tensors("encoder"))
    for shard in 0, 1:
        part = {f"encoder.{name}": tensor.astype(bfloat16) for name, tensor in tensors[shard::2]}
        save_file(part, folder / f"model-0000{shard + 1}-of-00002.safetensors")
        if shard == 0:
            with pytest.raises(InputError, match="lacks the encoder's"):
                Embeddings(model=folder).prepare()
    signal = np.sin(np.arange(8_000, dtype=np.float32))
    rows = [Embeddings(model=model).extract(signal)["embeddings"] for model in (tiny, folder)]
    assert np.linalg.norm(rows[0] - rows[1]) < 0.05 * np.linalg.norm(rows[0])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pytorch_model.bin": ""}, "no model.safetensors.*pickles"),
        ({"model.safetensors": "cut short"}, "model.safetensors is damaged"),
        ({"model.safetensors": "", "config.json": "{"}, "no readable config.json"),
        ({"model.safetensors": "", "config.json": '{"model_type": "bert"}'}, "not a Whisper"),
    ],
)
def test_an_unusable_folder_is_explained(folder, files, message):
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Embeddings(model=folder).prepare()


def test_a_missing_folder_is_explained(folder):
    with pytest.raises(InputError, match="absent is not a folder"):
        Embeddings(model=folder / "absent").prepare()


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


def test_a_fresh_process_extracts_offline_and_unprepared_without_tensorflow(tiny):
    script = f"""
import sys, numpy
from eartune.features.whisper import embeddings, recogniser
assert not {{"ctranslate2", "huggingface_hub", "safetensors"}} & set(sys.modules)
embeddings.Embeddings(model={tiny!r}).extract(numpy.zeros(320, "f"))
assert not {{"tensorflow", "torch"}} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True
    )


def test_both_kinds_of_tokeniser_file_give_one_vocabulary(tiny, folder):
    checkpoint = open_checkpoint(tiny)
    shutil.copy(checkpoint.folder / "tokenizer.json", folder)
    (folder / "model.safetensors").touch()
    assert (checkpoint.folder / "vocab.json").exists()
    assert vocabulary(open_checkpoint(str(folder))) == vocabulary(checkpoint)


def test_an_interrupted_conversion_is_redone_once_by_workers_that_race():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        made_once("raced", interrupted)
    calls = []

    def write(folder):
        calls.append(folder)
        (folder / "whole").write_bytes(bytes(5_000_000))

    def work(_):
        return [(path.name, path.stat().st_size) for path in made_once("raced", write).iterdir()]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[("whole", 5_000_000)]] * 4
    assert len(calls) == 1
