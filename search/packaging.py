"""A checkpoint as an MLflow model, which `mlflow.pyfunc.load_model` opens."""

import shutil
from pathlib import Path

from eartune.models.storage import load_classifier

DATA = "classifier"


def package(checkpoint: Path, folder: Path) -> str:
    """Write the model's folder, and return its description."""
    from mlflow.models import Model

    record = load_classifier(checkpoint).record
    shutil.copytree(checkpoint, folder / DATA)
    model = Model()
    model.add_flavor("python_function", loader_module="eartune.search.pyfunc", data=DATA)
    model.save(folder / "MLmodel")
    return f"Trial {record.trial}: dev {record.metric} {record.dev:.3f}."
