import pytest
import soundfile

from eartune.data_io.errors import InputError
from eartune.features.encoders.embeddings import Embeddings


@pytest.fixture(scope="session")
def tiny():
    """The name of the smallest real Whisper, downloaded."""
    name = "openai/whisper-tiny"
    try:
        Embeddings(model=name).checkpoint()
    except InputError as error:
        pytest.skip(str(error))
    return name


@pytest.fixture(scope="session")
def greeting(shared):
    """'How can I help you today', from a real call at 8 kHz."""
    call = shared / "data/harper-valley-call/agent.wav"
    return soundfile.read(call, start=52_000, stop=66_000, dtype="float32")[0]
