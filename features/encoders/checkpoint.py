"""Finding a checkpoint by its Hugging Face name or its folder, and identifying it by content."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError
from eartune.features.cache import made_once
from eartune.features.encoders.weights import Weights

# Only these and JSON files are ever downloaded or read, so no pickle is.
WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
CONFIG = "config.json"
DIGEST_LENGTH = 20


@dataclass(frozen=True)
class Checkpoint:
    """A folder in Hugging Face's layout, with the digests of the files that decide features."""

    folder: Path
    weights_digest: str
    settings_digest: str

    def read(self, name: str) -> dict[str, Any]:
        """One of the checkpoint's JSON files."""
        return read_json(self.folder, name)

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read(CONFIG)

    def setting(self, name: str) -> Any:
        """A value that `config.json` must have."""
        if name not in self.config:
            raise InputError(f"{self.folder / CONFIG} lacks the setting {name}")
        return self.config[name]

    def copy_to(self, folder: Path) -> Path:
        """Copy its weights and settings into a folder, and return that folder."""
        for path in matching(self.folder, (*WEIGHTS, "*.json")):
            shutil.copyfile(path, folder / path.name)
        return folder

    def weights(self, *prefixes: str) -> Weights:
        """The tensors under the first of these prefixes that the checkpoint uses.

        A model that was saved with a head for some task has a longer prefix than a bare one.
        """
        weights = Weights.of(matching(self.folder, WEIGHTS))
        in_use = (prefix for prefix in prefixes if weights.under(prefix).names())
        return weights.under(next(in_use, prefixes[0]))


def model_type(model: str) -> str:
    """The architecture that a checkpoint's settings name. No weights are downloaded for this."""
    return str(read_json(find_folder(model, (CONFIG,)), CONFIG).get("model_type"))


def open_checkpoint(model: str, settings: Sequence[str] = ()) -> Checkpoint:
    """The checkpoint in a folder or of a Hugging Face name. When warm, this only lists files.

    `settings` names the JSON files that the caller reads besides `config.json`.
    """
    settings = (CONFIG, *settings)
    folder = find_folder(model, (*WEIGHTS, *settings))
    weights = matching(folder, WEIGHTS)
    if not weights:
        raise InputError(
            f"{model} has no model.safetensors. Files ending in .bin or .pt are pickles, which "
            "can run code, so they are not read. If you trust this one, convert it where PyTorch "
            "and transformers are installed, and give the new folder as the model:\n"
            "  from transformers import AutoFeatureExtractor, AutoModel\n"
            f"  AutoModel.from_pretrained({model!r}).save_pretrained('converted')\n"
            f"  AutoFeatureExtractor.from_pretrained({model!r}).save_pretrained('converted')"
        )
    return Checkpoint(folder, digest(weights), digest(matching(folder, settings)))


def find_folder(model: str, patterns: tuple[str, ...]) -> Path:
    if Path(model).is_dir():
        return Path(model)
    try:
        return download(model, patterns)
    except Exception as error:  # The hub lets its HTTP library's own errors through.
        raise InputError(
            f"{model} is not a folder, and could not be downloaded from Hugging Face "
            f"(expected a name such as openai/whisper-base): {error}"
        ) from error


@cache
def download(name: str, patterns: tuple[str, ...]) -> Path:
    """The folder with these files of a Hugging Face model.

    Once they are all there, the network is not asked. A partial download is completed from the
    revision that it began with, so that the hub's updates do not change anyone's features.
    """
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    wanted = list(patterns)
    try:
        folder = Path(snapshot_download(name, allow_patterns=wanted, local_files_only=True))
        # Without a stored list of the repository's files, the hub takes any folder for whole.
        get_cached_repo_tree(name)
        return folder
    except errors.IncompleteSnapshotError as error:
        revision = Path(error.snapshot_path).name
    except errors.CachedRepoTreeNotFoundError:
        revision = folder.name
    except errors.LocalEntryNotFoundError:
        revision = None
    return Path(snapshot_download(name, revision=revision, allow_patterns=wanted))


def read_json(folder: Path, name: str) -> dict[str, Any]:
    try:
        content = json.loads((folder / name).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} has no readable {name}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{folder / name} should hold a JSON object")
    return content


def matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def megabytes_of(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in paths) / 1e6


def digest(paths: Sequence[Path]) -> str:
    """A hash of the files' content, which is remembered by their paths, sizes and times."""

    def write(folder: Path) -> None:
        content = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
        (folder / "digest").write_text(content.hexdigest()[:DIGEST_LENGTH])

    stamps = repr([stamp(path) for path in paths])
    name = f"digest-{hashlib.sha256(stamps.encode()).hexdigest()[:DIGEST_LENGTH]}"
    return (made_once(name, write) / "digest").read_text()


def stamp(path: Path) -> tuple[str, int, int, int]:
    """What changes whenever a file is written or replaced."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
