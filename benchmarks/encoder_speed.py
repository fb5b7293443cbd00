"""CPU seconds for a second of audio, from samples to the statistics of whisper-small's layers.

Run it once for each engine, with a Python that has that engine, and with OMP_NUM_THREADS=1:

- `int8` and `float32` are this Eartune;
- `0.1.0` is that release's encoder in NumPy, which always runs all 12 layers;
- `transformers` is PyTorch in float32, on the same unpadded clips and the same 7 layers.

Usage: python benchmarks/encoder_speed.py ENGINE MANIFEST (of clips at 16 kHz, under 30 s)
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

MODEL = "openai/whisper-small"
RATE = 16_000
LAYERS = range(3, 8)
CLIPS = 20
ROUNDS = 3

Engine = Callable[[np.ndarray], np.ndarray]


def eartune_engine(precision: str) -> Engine:
    from eartune.features.encoders.embeddings import Embeddings

    extractor = Embeddings(model=MODEL, precision=precision)
    return lambda signal: extractor.extract_many([signal], ["embeddings"])[0]["embeddings"]


def released_engine() -> Engine:
    from eartune.features.whisper.embeddings import Embeddings

    extractor = Embeddings(model=MODEL)
    return lambda signal: extractor.extract(signal)["embeddings"].reshape(13, -1)[LAYERS]


def transformers_engine() -> Engine:
    import torch
    import transformers
    from transformers import WhisperFeatureExtractor, WhisperModel

    preprocessor = WhisperFeatureExtractor()
    encoder = WhisperModel.from_pretrained(MODEL, dtype=torch.float32).encoder.eval()

    @torch.inference_mode()
    def extract(signal: np.ndarray) -> np.ndarray:
        # The encoder's own `forward` takes only whole windows of 30 s.
        inputs = preprocessor(signal, sampling_rate=RATE, padding=False, return_tensors="pt")
        state = torch.nn.functional.gelu(encoder.conv1(inputs.input_features))
        state = torch.nn.functional.gelu(encoder.conv2(state)).transpose(1, 2)
        state = state + encoder.embed_positions.weight[: state.shape[1]]
        statistics = []
        for layer, block in enumerate(encoder.layers[: LAYERS[-1]], start=1):
            if transformers.__version__.startswith("4."):
                (state, *_) = block(state, None, layer_head_mask=None)
            else:
                state = block(state, None)
            if layer in LAYERS:
                statistics += [state.mean(dim=1), state.std(dim=1, correction=0)]
        return torch.cat(statistics).numpy()

    return extract


ENGINES = {
    "int8": partial(eartune_engine, "int8"),
    "float32": partial(eartune_engine, "float32"),
    "0.1.0": released_engine,
    "transformers": transformers_engine,
}


def main(engine: str, manifest: Path) -> None:
    files = pd.read_csv(manifest)["file"].sample(CLIPS, random_state=0)
    signals = [soundfile.read(manifest.parent / file, dtype="float32")[0] for file in files]
    duration = sum(map(len, signals)) / RATE
    extract = ENGINES[engine]()
    first_row = extract(signals[0]).ravel()
    costs = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for signal in signals:
            extract(signal)
        costs.append((time.process_time() - start) / duration)
    print(f"{engine}: {np.median(costs):.4f} CPU seconds per second of audio {np.round(costs, 4)}")
    print(f"The first clip's last features, which should agree: {first_row[-4:]}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
