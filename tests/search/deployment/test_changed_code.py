"""A stored model notices that its user's own extractor or family has been edited."""

import shutil
import sys
from dataclasses import replace

import mlflow
import pytest

import eartune
from eartune.models.provenance import family_versions
from eartune.models.storage import save_classifier

FAMILY = """
from eartune.models.svm import Svm

class Mine(Svm):
    pass
"""
EXTRACTOR = """
from eartune.features.smile import Compare

class Mine(Compare):
    pass
"""


def write_module(folder, name, source):
    """Write a module, as a new process would find it."""
    (folder / f"{name}.py").write_text(source)
    sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("module", "source"),
    [("my_family", FAMILY), ("my_set", EXTRACTOR)],
    ids=["family", "extractor"],
)
def test_every_way_of_loading_warns_of_edited_code(
    module, source, svm, pulled, tmp_path, monkeypatch, capsys
):
    write_module(tmp_path, module, source)
    monkeypatch.syspath_prepend(tmp_path)
    name = f"{module}:Mine"
    classifier = svm.classifier
    if source == FAMILY:
        members = [replace(member, family=name) for member in classifier.members]
        classifier = replace(classifier, members=members)
        versions = family_versions(["svm", name])
    else:
        frontend = classifier.frontend.model_copy(update={"sets": {name: {}}})
        classifier = replace(classifier, frontend=frontend)
        versions = {name: frontend.version(name)}
    assert list(versions) == [name]
    record = classifier.record.model_copy(update={"versions": versions})
    folder = shutil.copytree(
        pulled, tmp_path / "model", ignore=shutil.ignore_patterns("classifier")
    )
    save_classifier(replace(classifier, record=record), folder / "classifier")

    def warnings_on_loading():
        capsys.readouterr()
        eartune.load_model(folder)
        mlflow.pyfunc.load_model(str(folder))
        return capsys.readouterr().err.count(f"`{name}`")

    assert warnings_on_loading() == 0
    write_module(tmp_path, module, source.replace("pass", "pass  # edited"))
    assert warnings_on_loading() == 2
