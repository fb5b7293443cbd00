"""Encoders for tests: tiny ones with random weights, and the smallest real Whisper."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features.encoders.checkpoint import open_checkpoint

REFERENCES = Path(__file__).parents[1] / "features" / "encoders" / "references"
"""Checkpoints of 2 blocks of width 16, made by benchmarks/encoder_references.py."""


def whisper_tiny():
    """The name of the smallest real Whisper, downloaded. Without it, the test is skipped."""
    name = "openai/whisper-tiny"
    try:
        open_checkpoint(name)
    except InputError as error:
        pytest.skip(str(error))
    return name


def copy_of(reference, folder):
    return Path(shutil.copytree(REFERENCES / reference, folder / reference))


def noise(samples):
    return np.random.default_rng(0).uniform(-0.3, 0.3, samples).astype(np.float32)
