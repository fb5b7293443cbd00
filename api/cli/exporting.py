"""The command that writes a model as an ONNX file."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import eartune
from eartune.cli.console import HomeOption, JsonOption, ModelArgument, finish


def export(
    model: ModelArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as one ONNX file, which needs only ONNX Runtime."""
    result = eartune.export(model, file, home=home)
    lines = [f"Wrote {result.path} ({result.path.stat().st_size / 1e6:.1f} MB)."]
    if result.preparation:
        lines.append(f"Wrote {result.preparation}, which prepares a clip for the extractor.")
    lines += [f"Input `{name}`: {text}" for name, text in result.inputs.items()]
    lines.append(f"Output `{result.output}`: a number for each of the metadata's `classes`.")
    lines.append(f"On {result.checked_on}, it is within {result.difference:.1g} of `predict`.")
    finish(asdict(result), as_json, *lines)
