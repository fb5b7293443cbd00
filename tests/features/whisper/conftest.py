import pytest
import soundfile
from encoders import whisper_tiny


@pytest.fixture(scope="session")
def tiny():
    return whisper_tiny()


@pytest.fixture(scope="session")
def greeting(shared):
    """'How can I help you today', from a real call at 8 kHz."""
    call = shared / "data/harper-valley-call/agent.wav"
    return soundfile.read(call, start=52_000, stop=66_000, dtype="float32")[0]
