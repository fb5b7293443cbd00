"""A classifier as an MLflow model, which `mlflow.pyfunc.load_model` opens."""

import importlib.metadata
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from eartune.models.classifier import Classifier
from eartune.models.storage import save_classifier

DATA = "classifier"
CARD = "README.md"
LONGEST_DESCRIPTION = 5000  # This is the width of MLflow's column.
# Eartune itself is left out: pip would fetch whatever package has that name on PyPI.
REQUIREMENTS_NOTE = "# Install Eartune from its source too. It is not on PyPI."


def package(classifier: Classifier, folder: Path) -> str:
    """Write the model's folder, and return its description: the model card."""
    import yaml
    from mlflow import pyfunc
    from mlflow.models import Model

    from eartune.search.registry.card import model_card

    save_classifier(classifier, folder / DATA)
    model = Model(signature=_signature(classifier))
    pyfunc.add_to_model(model, "eartune.search.pyfunc", data=DATA, python_env="python_env.yaml")
    model.save(folder / "MLmodel")
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    (folder / "python_env.yaml").write_text(yaml.safe_dump(environment))
    (folder / "requirements.txt").write_text("\n".join([REQUIREMENTS_NOTE, *_requirements(), ""]))
    card = model_card(classifier)
    (folder / CARD).write_text(card, encoding="utf-8")
    return card if len(card) <= LONGEST_DESCRIPTION else f"{card[: LONGEST_DESCRIPTION - 1]}…"


def _signature(classifier: Classifier) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    from eartune.models.signature import Columns, may_abstain, output_columns

    columns = Columns.of(classifier)
    types = dict.fromkeys(columns.audio, "binary") | dict.fromkeys(columns.text, "string")
    # A lone column has no name, so that a plain list will do for it.
    is_named = len(columns.names) > 1
    inputs = [
        ColSpec(types.get(name, "double"), name if is_named else None) for name in columns.names
    ]
    # A clip without speech may get no answer, and most clips get no warning.
    required = [] if may_abstain(classifier) else list(classifier.task.columns)
    outputs = [
        ColSpec("string" if kind is str else "double", name, required=name in required)
        for name, kind in output_columns(classifier).items()
    ]
    params = ParamSchema([ParamSpec("whole", "boolean", False)])
    return ModelSignature(Schema(inputs), Schema(outputs), params)


@cache
def _requirements() -> list[str]:
    """Eartune's dependencies, at the versions that are installed."""
    from packaging.requirements import Requirement

    pinned = []
    for requirement in map(Requirement, importlib.metadata.requires("eartune") or ()):
        if requirement.marker is None:
            with suppress(importlib.metadata.PackageNotFoundError):
                pinned.append(f"{requirement.name}=={importlib.metadata.version(requirement.name)}")
    return pinned
