"""Find a checkpoint, identify it by content, and keep conversions of it."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from eartune.data_io.errors import InputError
from eartune.features.cache import cache_folder
from eartune.features.encoders.weights import Weights

# Only these are ever downloaded or read, so no pickle is.
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "vocab.json",
    "added_tokens.json",
)


@dataclass(frozen=True)
class Checkpoint:
    """A folder in Hugging Face's layout, with the digests of the files that decide features."""

    folder: Path
    weights_digest: str
    settings_digest: str

    def read(self, name: str) -> dict[str, Any]:
        """One of the checkpoint's JSON files."""
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder} has no readable {name}: {error}") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read("config.json")

    def setting(self, name: str) -> Any:
        """A value that `config.json` must have."""
        if name not in self.config:
            raise InputError(f"{self.folder / 'config.json'} lacks the setting {name}")
        return self.config[name]

    def weights(self, *prefixes: str) -> Weights:
        """The tensors under the first of these prefixes that the checkpoint uses.

        A model that was saved with a head for some task has a longer prefix than a bare one.
        """
        weights = Weights.of(matching(self.folder, WEIGHTS))
        in_use = (prefix for prefix in prefixes if weights.under(prefix).names())
        return weights.under(next(in_use, prefixes[0]))


def open_checkpoint(model: str) -> Checkpoint:
    """The checkpoint in a folder or of a Hugging Face name; when warm this only lists files."""
    folder = Path(model) if Path(model).is_dir() else download(model)
    weights = matching(folder, WEIGHTS)
    if not weights:
        raise InputError(
            f"{model} has no model.safetensors; other formats are not read, since .bin and .pt "
            "files are pickles, which can run code"
        )
    return Checkpoint(folder, digest(weights), digest(matching(folder, SETTINGS)))


@cache
def download(name: str) -> Path:
    """The folder of a Hugging Face model; once it is downloaded, the network is not asked."""
    from huggingface_hub import snapshot_download

    patterns = [*WEIGHTS, *SETTINGS]
    try:
        try:
            folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
            if matching(folder, WEIGHTS):
                return folder
        except FileNotFoundError:
            pass
        return Path(snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # The hub lets its HTTP library's own errors through.
        raise InputError(
            f"{name} is not a folder, and could not be downloaded from Hugging Face "
            f"(expected a name such as openai/whisper-base): {error}"
        ) from error


def matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def digest(paths: list[Path]) -> str:
    """A hash of the files' content, remembered by their paths, sizes and times."""
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    stamp = repr([(path, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for path, at in stats])

    def write(folder: Path) -> None:
        content = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
        (folder / "digest").write_text(content.hexdigest()[:20])

    name = f"digest-{hashlib.sha256(stamp.encode()).hexdigest()[:20]}"
    return (made_once(name, write) / "digest").read_text()


def made_once(name: str, write: Callable[[Path], None]) -> Path:
    """A folder in the cache that `write` fills in one process; others never see it half full."""
    folder = cache_folder() / "whisper" / name
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                partial = Path(f"{folder}.partial")
                shutil.rmtree(partial, ignore_errors=True)  # Left by a killed process.
                partial.mkdir()
                write(partial)
                partial.rename(folder)
    return folder
