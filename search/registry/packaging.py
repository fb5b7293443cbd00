"""A classifier as an MLflow model, which `mlflow.pyfunc.load_model` opens."""

import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

from eartune.data_io.errors import InputError
from eartune.models.classifier import Classifier
from eartune.models.storage import load_classifier, save_classifier
from eartune.search.messages.progress import say

DATA = "classifier"
CARD = "README.md"
LONGEST_DESCRIPTION = 5000  # This is the width of MLflow's column.
MLMODEL = "MLmodel"
REQUIREMENTS = "requirements.txt"


def package(classifier: Classifier, folder: Path) -> str:
    """Write the model's folder, and return its description: the model card."""
    from mlflow.models import Model

    from eartune.search.registry.card import model_card
    from eartune.search.registry.requirements import requirements

    save_classifier(classifier, folder / DATA)
    _write_mlflow_files(Model(signature=_signature(classifier)), folder)
    (folder / REQUIREMENTS).write_text(requirements(classifier), encoding="utf-8")
    card = model_card(classifier)
    (folder / CARD).write_text(card, encoding="utf-8")
    return card if len(card) <= LONGEST_DESCRIPTION else f"{card[: LONGEST_DESCRIPTION - 1]}…"


def complete_folder(
    folder: Path, *, light: bool = False, classifier: Classifier | None = None
) -> None:
    """Add to a packaged model all that it needs on a machine without Eartune or a model hub.

    Args:
        folder: What `package` wrote, in this release or an earlier one.
        light: Only bring `requirements.txt` up to date, and add no encoder and no wheel.
        classifier: The folder's classifier, if it was loaded from one that carries its encoder.
    """
    from mlflow.models import Model

    from eartune.features.encoders.carrying import carry_encoders
    from eartune.models.provenance import own_columns
    from eartune.search.registry.requirements import requirements
    from eartune.search.registry.wheel import write_wheel

    # Release 0.1.0 wrote no conda.yaml.
    _write_mlflow_files(Model.load(folder / MLMODEL), folder)
    wheel = None
    if not light:
        classifier = classifier or load_classifier(folder / DATA)
        given = own_columns(classifier)
        sets = [name for name in classifier.frontend.audio_sets if name not in given]
        try:
            carry_encoders(classifier.frontend.only(sets), folder / DATA)
        except InputError as error:
            say(f"Warning: the folder does not carry the model's encoder, since {error}")
        wheel = f"./{write_wheel(folder).name}"
    # A user's own module need not be at hand to pull a model. The stored list then stays.
    with suppress(InputError):
        text = requirements(load_classifier(folder / DATA), wheel)
        (folder / REQUIREMENTS).write_text(text, encoding="utf-8")


def _write_mlflow_files(model: Any, folder: Path) -> None:
    """Every environment manager of MLflow but `local` fails without both of these environments."""
    import yaml
    from mlflow import pyfunc

    python = platform.python_version()
    packages = [f"-r {REQUIREMENTS}"]
    virtual = {"python": python, "build_dependencies": ["pip"], "dependencies": packages}
    conda = {
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", "pip", {"pip": packages}],
    }
    (folder / "python_env.yaml").write_text(yaml.safe_dump(virtual))
    (folder / "conda.yaml").write_text(yaml.safe_dump(conda))
    pyfunc.add_to_model(
        model,
        "eartune.search.pyfunc",
        data=DATA,
        python_env="python_env.yaml",
        conda_env="conda.yaml",
    )
    model.save(folder / MLMODEL)


def _signature(classifier: Classifier) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    from eartune.models.signature import Columns, decision_headers, may_abstain, output_columns

    columns = Columns.of(classifier)
    types = dict.fromkeys(columns.audio, "binary") | dict.fromkeys(columns.text, "string")
    # A lone column has no name, so that a plain list will do for it.
    decide_by = classifier.record.decide_by
    is_named = len(columns.names) > 1 or decide_by is not None
    inputs = [
        ColSpec(types.get(name, "double"), name if is_named else None) for name in columns.names
    ]
    # A clip without speech may get no answer, and most clips get no warning.
    required = [] if may_abstain(classifier) else list(classifier.task.columns)
    outputs = [
        ColSpec("string" if kind is str else "double", name, required=name in required)
        for name, kind in output_columns(classifier).items()
    ]
    params = [ParamSpec("whole", "boolean", False)]
    if decide_by:
        name_header, count_header = decision_headers(classifier)
        inputs.append(ColSpec("string", decide_by, required=False))
        outputs.insert(0, ColSpec("string", name_header, required=False))
        outputs.insert(1, ColSpec("long", count_header, required=False))
        params.append(ParamSpec("together", "boolean", False))
    return ModelSignature(Schema(inputs), Schema(outputs), ParamSchema(params))
