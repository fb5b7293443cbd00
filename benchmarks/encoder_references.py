"""Make the tiny checkpoints, and their outputs in `transformers`, that the encoders' tests read.

The weights are random and the signal is synthetic. This needs PyTorch and transformers, which
Eartune itself does not use, so run it in an environment of its own.

Usage: python benchmarks/encoder_references.py tests/features/encoders/references
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.numpy import save_file

RATE = 16_000
SAMPLES = 8_000
WIDTH = 16

CONVOLUTIONAL = {
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "conv_dim": [8] * 7,
    "num_conv_pos_embeddings": 6,
    "num_conv_pos_embedding_groups": 2,
    "vocab_size": 4,
}
LARGE_LAYOUT = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
# The signal is longer than this reach, so that near, far and clipped distances all occur.
BUCKETS = {"num_buckets": 12, "max_bucket_distance": 17}

# Each has its model's class, its settings, and whether its samples are normalised.
VARIANTS = {
    "wav2vec2": (transformers.Wav2Vec2ForCTC, {}, True),
    "xls-r": (transformers.Wav2Vec2Model, LARGE_LAYOUT | {"num_conv_pos_embeddings": 5}, True),
    "hubert": (transformers.HubertModel, {"feat_proj_layer_norm": False}, False),
    "hubert-large": (transformers.HubertForCTC, LARGE_LAYOUT, True),
    "wavlm": (transformers.WavLMModel, BUCKETS, False),
    "wavlm-large": (transformers.WavLMForCTC, LARGE_LAYOUT | BUCKETS, True),
}


def synthetic_signal() -> np.ndarray:
    """A rising tone in noise, with an offset that normalisation must remove."""
    seconds = np.arange(SAMPLES) / RATE
    tone = 0.3 * np.sin(2 * np.pi * (200 + 3000 * seconds) * seconds)
    noise = np.random.default_rng(0).normal(0, 0.05, SAMPLES)
    return (tone + noise + 0.1).astype(np.float32)


def randomise(model: torch.nn.Module) -> None:
    """Fresh biases are 0 and fresh scales are 1, which would hide a graph that ignores them."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if weight.ndim == 1 or "rel_pos_const" in name:
            weight.add_(torch.randn_like(weight) * 0.2)
        else:
            weight.normal_(0, weight[0].numel() ** -0.5)
    model.eval()


def save_layers(folder: Path, output: transformers.utils.ModelOutput) -> None:
    layers = [*output.hidden_states[:-1], output.last_hidden_state]
    np.save(folder / "layers.npy", torch.cat(layers).numpy())


def write_convolutional(folder: Path, signal: np.ndarray) -> None:
    model_class, settings, normalise = VARIANTS[folder.name]
    model = model_class(model_class.config_class(**CONVOLUTIONAL | settings))
    randomise(model)
    preprocessor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise)
    model.save_pretrained(folder)
    preprocessor.save_pretrained(folder)
    inputs = preprocessor(signal, sampling_rate=RATE, return_tensors="pt").input_values
    save_layers(folder, model.base_model(inputs, output_hidden_states=True))


def write_whisper(folder: Path, signal: np.ndarray) -> None:
    preprocessor = transformers.WhisperFeatureExtractor()
    # The model takes only whole windows, so its window is made as long as this signal.
    inputs = preprocessor(signal, sampling_rate=RATE, padding=False, return_tensors="pt")
    config = transformers.WhisperConfig(
        d_model=WIDTH,
        encoder_layers=2,
        encoder_attention_heads=2,
        encoder_ffn_dim=24,
        decoder_attention_heads=2,
        decoder_layers=1,
        max_source_positions=inputs.input_features.shape[-1] // 2,
    )
    encoder = transformers.WhisperModel(config).encoder
    randomise(encoder)
    config.save_pretrained(folder)
    weights = {f"encoder.{name}": value.numpy() for name, value in encoder.state_dict().items()}
    save_file(weights, folder / "model.safetensors")
    save_layers(folder, encoder(inputs.input_features, output_hidden_states=True))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    signal = synthetic_signal()
    np.save(folder / "signal.npy", signal)
    write_whisper(folder / "whisper", signal)
    for name in VARIANTS:
        write_convolutional(folder / name, signal)


if __name__ == "__main__":
    with torch.no_grad():
        main(Path(sys.argv[1]))
