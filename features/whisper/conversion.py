"""Write a safetensors checkpoint in CTranslate2's format; its own converter needs PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.encoders.checkpoint import Checkpoint


def convert(checkpoint: Checkpoint, folder: Path, *, precision: str) -> None:
    """Write the checkpoint into the folder, with weights of a type that CTranslate2 names."""
    from ctranslate2.specs import WhisperSpec

    config = checkpoint.read("config.json")
    if (checkpoint.folder / "generation_config.json").exists():
        config |= checkpoint.read("generation_config.json")
    tokens = vocabulary(checkpoint)
    try:
        spec = WhisperSpec(
            config["encoder_layers"],
            config["encoder_attention_heads"],
            config["decoder_layers"],
            config["decoder_attention_heads"],
        )
        set_encoder(spec.encoder, read_part(checkpoint, "encoder"))
        set_decoder(spec.decoder, read_part(checkpoint, "decoder"))
    except KeyError as error:
        raise InputError(f"{checkpoint.folder} is not a whole Whisper: it lacks {error}") from error
    spec.register_vocabulary(tokens)
    spec.config.suppress_ids = config.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = config.get("begin_suppress_tokens") or []
    spec.config.lang_ids = [tokens.index(f"<|{code}|>") for code in languages(tokens)]
    spec.validate()
    spec.optimize(quantization=precision)
    spec.save(str(folder))


def read_part(checkpoint: Checkpoint, part: str) -> dict[str, Floats]:
    """All the weights of the `encoder` or the `decoder`, by their names within it."""
    weights = checkpoint.weights(f"model.{part}.", f"{part}.")
    return {name: weights[name] for name in weights.names()}


def vocabulary(checkpoint: Checkpoint) -> list[str]:
    """Each id's token, from the files of either of Hugging Face's two kinds of tokeniser."""
    if (checkpoint.folder / "vocab.json").exists():
        ids = checkpoint.read("vocab.json") | checkpoint.read("added_tokens.json")
    else:
        tokeniser = checkpoint.read("tokenizer.json")
        added = {token["content"]: token["id"] for token in tokeniser["added_tokens"]}
        ids = tokeniser["model"]["vocab"] | added
    tokens = {number: token for token, number in ids.items()}
    size = checkpoint.read("config.json")["vocab_size"]
    # Older tokenisers leave out the timestamps, which end the vocabulary.
    return [tokens.get(number, f"<|timestamp {number}|>") for number in range(size)]


def languages(tokens: list[str]) -> list[str]:
    """The codes of the language tokens, which stand together in every Whisper's vocabulary."""
    first = tokens.index("<|startoftranscript|>") + 1
    end = tokens.index("<|translate|>")
    return [token.strip("<|>") for token in tokens[first:end]]


def set_encoder(spec: Any, weights: dict[str, Floats]) -> None:
    set_linear(spec.conv1, weights, "conv1")
    set_linear(spec.conv2, weights, "conv2")
    set_stack(spec, weights)


def set_decoder(spec: Any, weights: dict[str, Floats]) -> None:
    # Whisper projects onto its vocabulary with the same matrix that embeds the tokens.
    spec.embeddings.weight = weights["embed_tokens.weight"]
    spec.projection.weight = weights["embed_tokens.weight"]
    set_stack(spec, weights)
    for number, layer in enumerate(spec.layer):
        name = f"layers.{number}.encoder_attn"
        set_attention(layer.attention, weights, name, fused=("q", "kv"))


def set_stack(spec: Any, weights: dict[str, Floats]) -> None:
    spec.position_encodings.encodings = weights["embed_positions.weight"]
    set_norm(spec.layer_norm, weights, "layer_norm")
    for number, layer in enumerate(spec.layer):
        block = f"layers.{number}"
        set_attention(layer.self_attention, weights, f"{block}.self_attn", fused=("qkv",))
        set_norm(layer.ffn.layer_norm, weights, f"{block}.final_layer_norm")
        set_linear(layer.ffn.linear_0, weights, f"{block}.fc1")
        set_linear(layer.ffn.linear_1, weights, f"{block}.fc2")


def set_attention(spec: Any, weights: dict[str, Floats], name: str, fused: tuple[str, ...]) -> None:
    """`fused` groups the query, key and value projections that CTranslate2 does as one."""
    set_norm(spec.layer_norm, weights, f"{name}_layer_norm")
    # Whisper's keys have no bias, but a fused projection needs one for all its outputs.
    weights[f"{name}.k_proj.bias"] = np.zeros_like(weights[f"{name}.q_proj.bias"])
    for linear, kinds in zip(spec.linear, fused, strict=False):
        set_linear(linear, weights, *(f"{name}.{kind}_proj" for kind in kinds))
    set_linear(spec.linear[-1], weights, f"{name}.out_proj")


def set_linear(spec: Any, weights: dict[str, Floats], *names: str) -> None:
    spec.weight = np.concatenate([weights.pop(f"{name}.weight") for name in names])
    spec.bias = np.concatenate([weights.pop(f"{name}.bias") for name in names])


def set_norm(spec: Any, weights: dict[str, Floats], name: str) -> None:
    spec.gamma = weights[f"{name}.weight"]
    spec.beta = weights[f"{name}.bias"]
