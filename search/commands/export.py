"""`export`: a model as one ONNX file, which needs nothing but ONNX Runtime."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eartune.data_io.errors import InputError
from eartune.features.graphs.messages import model_header
from eartune.models.export.interface import Interface
from eartune.models.export.whole import (
    check_families,
    classifier_graph,
    preparation_graph,
    sets_to_prepare,
)
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.exporting.agreement import check_agreement
from eartune.search.exporting.examples import examples_for
from eartune.search.exporting.metadata import describe_inputs, metadata
from eartune.search.messages.failures import explained

LARGEST_FILE = 2**31 - 1  # This is protobuf's limit.


@dataclass(frozen=True)
class Export(os.PathLike[str]):
    """What `export` wrote. It can stand wherever the file's path can.

    >>> export("voices.addressee/1", "model.onnx").path.name
    'model.onnx'
    """

    path: Path
    inputs: Mapping[str, str]
    """How to make each input of the file, by its name."""
    output: str
    """The name of its output: `probabilities` or `values`."""
    preparation: Path | None
    """A second file that trims and levels a clip, for features that are extracted outside."""
    checked_on: str
    """The examples on which the file was compared with `predict`, such as `16 dev examples`."""
    difference: float
    """The largest difference on those examples."""

    def __fspath__(self) -> str:
        return str(self.path)


@explained()
def export(model: Model | str | Path, file: str | Path, *, home: HomeLike = None) -> Export:
    """Write a model as one ONNX file, from a clip's samples to its probabilities or values.

    The file is first run on some dev examples, and is not written if it disagrees with `predict`.

    Args:
        model: A loaded model, a name such as "emodb.emotion/3", or a pulled folder.
        file: Where to write. An existing file is replaced only if it is an earlier export.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The file's absolute path, how to make its inputs, and the outcome of the check.

    >>> result = export("voices.addressee/1", "model.onnx")
    >>> list(result.inputs), result.output
    (['compare'], 'probabilities')
    """
    if Path(file).suffix.lower() != ".onnx":
        raise InputError(f"{file} should end in .onnx")
    path = Path(file).expanduser().absolute()
    _check_place(path)
    model = load_model(model, home=home)
    classifier = model.classifier
    check_families(classifier)
    interface = Interface(classifier)
    prepared = sets_to_prepare(classifier, interface)
    preparation = path.with_suffix(".speech.onnx")
    if prepared:
        _check_place(preparation)

    examples = examples_for(model, interface)
    inputs = describe_inputs(classifier, interface, prepared, preparation.name)
    graph = classifier_graph(classifier, interface, examples.features.take(np.array([0])))
    content = graph.model(metadata(classifier, interface, inputs))
    if len(content) > LARGEST_FILE:
        raise InputError(
            f"{model.reference} takes {len(content) / 1e9:.1f} GB, but one ONNX file holds at most "
            "2.1 GB: deploy it with `eartune pull`, or search with `limits`"
        )
    difference = check_agreement(content, classifier, interface, examples)

    _write(content, path)
    if prepared:
        rate = {"sample_rate": str(interface.rate)}
        _write(preparation_graph(interface, prepared).model(rate), preparation)
    checked_on = f"{len(examples.clips)} {examples.kind} examples"
    return Export(
        path, inputs, interface.output, preparation if prepared else None, checked_on, difference
    )


def _check_place(path: Path) -> None:
    """Make the file's folder, and refuse to replace what Eartune has not written."""
    if path.exists() and not _is_export(path):
        raise InputError(f"{path} already exists and is no export of Eartune: name another file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def _is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(model_header())) == model_header()


def _write(content: bytes, path: Path) -> None:
    """A kill or a full disk leaves the earlier file, and never a part of the new one."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        whole = Path(scratch, path.name)
        whole.write_bytes(content)
        whole.replace(path)
