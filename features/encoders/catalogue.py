"""The kinds of encoder, and which of them a study's `model` is."""

from pathlib import Path

from eartune.data_io.errors import InputError
from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.built import CarriedEncoder, is_carried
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


def is_checkpoint(model: str) -> bool:
    """Whether a `model` is a Hugging Face name or a checkpoint's folder, and not yet a graph."""
    path = Path(model)
    if path.is_dir():
        return not is_carried(path)
    return not path.is_file() and path.suffix != ".onnx"


def open_encoder(model: str) -> Encoder:
    """The encoder of a Hugging Face name, a checkpoint's folder, an ONNX file or a model's copy."""
    if not is_checkpoint(model):
        path = Path(model)
        return CarriedEncoder(path) if path.is_dir() else open_onnx_file(path)
    kind = model_type(model)
    if kind not in ARCHITECTURES:
        raise InputError(
            f"{model} has the model_type {kind}, but should have one of "
            f"{', '.join(ARCHITECTURES)}; any other encoder can be given as an ONNX file"
        )
    architecture = ARCHITECTURES[kind]
    return architecture(open_checkpoint(model, architecture.settings_files))
