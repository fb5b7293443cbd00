"""The tensors of a safetensors checkpoint, each read only when it is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.encoders.blocks import Linear, Norm


@dataclass(frozen=True)
class Weights:
    """The tensors whose names begin with `prefix`, by the rest of their names."""

    folder: Path
    files: Mapping[str, Path]
    """The file of each of the checkpoint's tensors."""
    prefix: str = ""

    @classmethod
    def of(cls, paths: Sequence[Path]) -> Self:
        files: dict[str, Path] = {}
        for path in paths:
            with open_tensors(path) as tensors:
                files |= dict.fromkeys(tensors.keys(), path)
        return cls(paths[0].parent, files)

    def under(self, prefix: str) -> Self:
        return replace(self, prefix=self.prefix + prefix)

    def names(self) -> list[str]:
        inside = (name for name in self.files if name.startswith(self.prefix))
        return [name.removeprefix(self.prefix) for name in inside]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.files

    def __getitem__(self, name: str) -> Floats:
        full_name = self.prefix + name
        if full_name not in self.files:
            raise InputError(f"{self.folder} is not a whole checkpoint: it lacks {full_name}")
        with open_tensors(self.files[full_name]) as tensors:
            if tensors.get_slice(full_name).get_dtype() == "BF16":
                # It teaches NumPy that type, and is slow to import.
                import ml_dtypes  # noqa: F401
            tensor: Floats = tensors.get_tensor(full_name).astype(np.float32, copy=False)
        if not np.isfinite(tensor).all():
            raise InputError(f"{self.files[full_name]} is damaged: {full_name} is not finite")
        return tensor

    def linear(self, name: str) -> Linear:
        return Linear(self[f"{name}.weight"].T, self[f"{name}.bias"])

    def norm(self, name: str, epsilon: float) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"], epsilon)


@contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as tensors:
            yield tensors
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from error
