import shutil

import numpy as np
import pytest
from encoders import REFERENCES, noise

from eartune.data_io.errors import InputError
from eartune.features.encoders.catalogue import open_encoder
from eartune.features.whisper.conversion import convert, vocabulary
from eartune.features.whisper.decoding import spectrogram
from eartune.features.whisper.recogniser import AsrMeta

ctranslate2 = pytest.importorskip("ctranslate2", reason="the asr extra is not installed")


def test_ctranslate2_and_the_onnx_graph_give_the_same_encoding(tiny, tmp_path):
    convert(AsrMeta(model=tiny).checkpoint(), tmp_path, precision="float32")
    converted = ctranslate2.models.Whisper(str(tmp_path), intra_threads=1)
    # The strided convolution meets an even and an odd length.
    for samples in 16_000, 16_160:
        batch = np.ascontiguousarray(spectrogram(noise(samples), bands=80).T[None])
        expected = np.array(converted.encode(ctranslate2.StorageView.from_array(batch)))[0]
        states = open_encoder(tiny).run(noise(samples), top=4, precision="float32")
        np.testing.assert_allclose(states.layers[4], expected, atol=0.02)


def test_both_kinds_of_tokeniser_file_give_one_vocabulary(tiny, tmp_path):
    checkpoint = AsrMeta(model=tiny).checkpoint()
    for name in "config.json", "tokenizer.json":
        shutil.copy(checkpoint.folder / name, tmp_path)
    (tmp_path / "model.safetensors").touch()
    assert (checkpoint.folder / "vocab.json").exists()
    assert vocabulary(AsrMeta(model=tmp_path).checkpoint()) == vocabulary(checkpoint)


def test_recognition_refuses_another_kind_of_encoder():
    with pytest.raises(InputError, match="not a Whisper checkpoint: its model_type is hubert"):
        AsrMeta(model=REFERENCES / "hubert").prepare()
