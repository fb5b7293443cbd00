"""The kinds of encoder, and which of them a study's `model` is."""

from pathlib import Path

from eartune.data_io.errors import InputError
from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.checkpoint import model_type, open_checkpoint
from eartune.features.encoders.encoder import Encoder
from eartune.features.encoders.onnx_file import open_onnx_file
from eartune.features.encoders.wav2vec2 import Hubert, Wav2Vec2, WavLM
from eartune.features.encoders.whisper import Whisper

ARCHITECTURES: dict[str, type[Architecture]] = {
    "whisper": Whisper,
    "wav2vec2": Wav2Vec2,
    "hubert": Hubert,
    "wavlm": WavLM,
}
"""By the `model_type` in a checkpoint's `config.json`. XLS-R is a `wav2vec2`."""


def open_encoder(model: str) -> Encoder:
    """The encoder of a Hugging Face name, a checkpoint's folder or an ONNX file."""
    path = Path(model)
    if not path.is_dir() and (path.is_file() or path.suffix == ".onnx"):
        return open_onnx_file(path)
    kind = model_type(model)
    if kind not in ARCHITECTURES:
        raise InputError(
            f"{model} has the model_type {kind}, but should have one of "
            f"{', '.join(ARCHITECTURES)}; any other encoder can be given as an ONNX file"
        )
    architecture = ARCHITECTURES[kind]
    return architecture(open_checkpoint(model, architecture.settings_files))
