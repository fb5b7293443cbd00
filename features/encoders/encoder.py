"""Opening an encoder by its name or folder."""

from eartune.data_io.errors import InputError
from eartune.features.encoders.architecture import Architecture
from eartune.features.encoders.checkpoint import open_checkpoint
from eartune.features.encoders.whisper import Whisper

ARCHITECTURES: dict[str, type[Architecture]] = {"whisper": Whisper}
"""By the `model_type` in a checkpoint's `config.json`."""


def open_encoder(model: str) -> Architecture:
    checkpoint = open_checkpoint(model)
    kind = checkpoint.config.get("model_type")
    if kind not in ARCHITECTURES:
        raise InputError(
            f"{model} has the model_type {kind}, but should have one of {', '.join(ARCHITECTURES)}"
        )
    return ARCHITECTURES[kind](checkpoint)
