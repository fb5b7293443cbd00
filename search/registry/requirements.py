"""The packages that one model needs to predict, at the versions that are installed."""

import importlib.metadata
from collections.abc import Iterator
from pathlib import Path

from eartune.features.encoders.built import is_carried
from eartune.features.encoders.catalogue import is_checkpoint
from eartune.features.encoders.embeddings import Embeddings
from eartune.features.extractor import Extractor
from eartune.features.plugins import code_digest
from eartune.features.smile import SmileExtractor
from eartune.models.classifier import Classifier
from eartune.models.family import find_family
from eartune.models.networks.family import NetworkFamily
from eartune.models.provenance import own_columns

# fmt: off
ALWAYS = (
    "numpy", "pandas", "pydantic", "scipy",
    # These read audio and tables, and write TextGrids.
    "av", "charset-normalizer", "praatio", "pyarrow", "python-calamine", "soundfile", "soxr",
    # These run the feature cache and the workers, which large inputs use.
    "filelock", "loky", "platformdirs", "psutil",
    # These are the command line, Eartune's server and MLflow's.
    "mlflow-skinny", "rich", "starlette", "typer", "uvicorn",
)
# fmt: on
DISTRIBUTIONS = {"huggingface_hub": "huggingface-hub", "parselmouth": "praat-parselmouth"}
"""The packages whose names are not those of their modules."""


def requirements(classifier: Classifier, wheel: str | None = None) -> str:
    """The text of a model's `requirements.txt`, with the path of its wheel of Eartune, if any."""
    given = own_columns(classifier)
    frontend = classifier.frontend
    extractors = [frontend.extractor(name) for name in frontend.audio_sets if name not in given]
    families = [find_family(name) for name in {member.family for member in classifier.members}]
    names = set(ALWAYS)
    for extractor in extractors:
        names.update(_needed_by(extractor))
    for family in families:
        if isinstance(family, NetworkFamily):
            names.update(["keras", "tensorflow"] if family.needs_keras() else ["onnxruntime"])

    # A bare `eartune` would have pip fetch whatever package has that name on PyPI.
    lines = [wheel or "# Install Eartune from its source too. It is not on PyPI."]
    plugins: list[type] = [type(part) for part in (*extractors, *families)]
    for module in sorted({plugin.__module__ for plugin in plugins if code_digest(plugin)}):
        lines.append(f"# The model also needs your module {module}, and whatever that imports.")
    return "\n".join([*lines, *map(_pinned, sorted(names)), ""])


def _needed_by(extractor: Extractor) -> Iterator[str]:
    modules = extractor.modules
    if isinstance(extractor, Embeddings):
        yield "onnxruntime"
        if is_checkpoint(extractor.model):
            yield "ml-dtypes"  # It reads a checkpoint in bfloat16.
        else:
            modules = () if is_carried(Path(extractor.model)) else ("onnx",)
    if isinstance(extractor, SmileExtractor):
        yield "opensmile"
    yield from (DISTRIBUTIONS.get(module, module) for module in modules)


def _pinned(name: str) -> str:
    try:
        return f"{name}=={importlib.metadata.version(name)}"
    except importlib.metadata.PackageNotFoundError:
        return name
