import base64
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from encoders import REFERENCES, copy_of
from mlflow import pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from untrained import model_of

import eartune
from eartune.data_io.checks.findings import Finding
from eartune.models.storage import load_classifier, save_classifier
from eartune.search.deployment.answers import plain_rows
from eartune.search.registry.card import model_card
from eartune.search.registry.packaging import complete_folder, package
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client, tracking_uri

PLAIN_MLFLOW = """
import sys, mlflow
mlflow.set_tracking_uri(sys.argv[1])
model = mlflow.pyfunc.load_model("models:/voices.addressee@champion")
print(model.predict([open(sys.argv[2], "rb").read()]).to_json(orient="records"))
"""


def test_plain_mlflow_loads_the_champion_in_a_new_process(home, svm, wavs):
    eartune.promote("voices.addressee/1", home=home)
    command = [sys.executable, "-c", PLAIN_MLFLOW, tracking_uri(Home.at(home)), wavs[0]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    (expected,) = plain_rows(svm.predict(wavs[0]))
    assert json.loads(done.stdout) == [pytest.approx(expected)]


def test_pyfunc_takes_bytes_and_never_a_path(pulled, svm, wavs):
    model = pyfunc.load_model(str(pulled))
    expected = svm.predict(wavs[:2])["human"].tolist()
    raw = [wav.read_bytes() for wav in wavs[:2]]
    encoded = [base64.b64encode(audio).decode() for audio in raw]
    for audio in (raw, {"audio": encoded}, pd.DataFrame({"audio": encoded})):
        assert model.predict(audio)["human"].tolist() == pytest.approx(expected, abs=1e-5)
    for path in (str(wavs[0]), bytes(wavs[0]), base64.b64encode(bytes(wavs[0]))):
        with pytest.raises(MlflowException, match="never a path"):
            model.predict([path])


def required(folder):
    lines = (folder / "requirements.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith(("#", "./"))]


def test_a_folder_holds_no_pickle_and_never_asks_an_index_for_eartune(pulled):
    suffixes = {path.suffix for path in pulled.rglob("*")}
    assert suffixes == {"", ".json", ".npz", ".md", ".txt", ".whl", ".yaml"}
    assert Requirement(f"pandas=={pd.__version__}") in required(pulled)
    assert "eartune" not in [requirement.name for requirement in required(pulled)]


def test_mlflows_environment_managers_find_the_requirements(pulled):
    environments = Model.load(pulled).flavors["python_function"]["env"]
    assert environments.keys() == {"conda", "virtualenv"}
    for name in environments.values():
        assert "-r requirements.txt" in (pulled / name).read_text()


ENCODER = {"model": str(REFERENCES / "wavlm"), "layers": [0.5, 1]}
HEAVY = {"huggingface-hub", "keras", "onnxruntime", "opensmile", "optuna", "tensorflow"}


@pytest.mark.parametrize(
    ("family", "features", "settings", "needed"),
    [
        ("svm", "egemaps", {}, {"opensmile"}),
        ("ridge", "ngrams", {}, set()),
        ("lstm", "logmel", {}, {"onnxruntime"}),
        ("ridge", "embeddings", ENCODER, {"huggingface-hub", "onnxruntime"}),
    ],
)
def test_the_requirements_follow_the_model(family, features, settings, needed, svm, tmp_path):
    package(model_of(svm, {features: settings}, [(family, features, {})]).classifier, tmp_path)
    assert HEAVY & {requirement.name for requirement in required(tmp_path)} == needed


def test_a_users_keras_family_needs_tensorflow_and_its_module(svm, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples" / "own")
    members = [replace(svm.classifier.members[0], family="own_parts:Convolution")]
    package(replace(svm.classifier, members=members), tmp_path)
    assert {"keras", "tensorflow"} <= {requirement.name for requirement in required(tmp_path)}
    assert "your module own_parts" in (tmp_path / "requirements.txt").read_text()


def modules_beyond(requirements):
    """The installed top-level modules that these requirements would not bring."""
    names = set()
    waiting = list(requirements)
    while waiting:
        name = canonicalize_name(waiting.pop().name)
        if name not in names:
            names.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            waiting += [need for need in needs if not need.marker or need.marker.evaluate()]
    return [
        module
        for module, packages in metadata.packages_distributions().items()
        if names.isdisjoint(map(canonicalize_name, packages))
    ]


ONLY_THE_FOLDER = """
import sys
folder, clip, *absent = sys.argv[1:]
sys.modules.update((module, None) for module in absent if module not in sys.modules)
import eartune, eartune.cli, eartune.search.deployment.server, eartune.search.pyfunc
assert eartune.__file__.startswith(sys.path[1])
sys.argv[1:] = ["predict", folder, clip, "--json"]
eartune.cli.main()
"""


def test_a_folder_predicts_with_only_what_it_carries_and_requires(svm, wavs, tmp_path):
    settings = ENCODER | {"model": str(copy_of("wavlm", tmp_path))}
    sets = {"embeddings": settings, "embeddings-activations": settings}
    model = model_of(
        svm, sets, [("dnn", "embeddings", {}), ("finetune", "embeddings-activations", {})]
    )
    expected = model.predict(wavs[0])[model.classes].iloc[0].to_dict()
    folder = tmp_path / "model"
    package(model.classifier, folder)
    complete_folder(folder)
    shutil.rmtree(settings["model"])

    wheel = folder / (folder / "requirements.txt").read_text().splitlines()[0]
    absent = set(modules_beyond(required(folder))) - {"eartune"}
    assert {"tensorflow", "onnx", "huggingface_hub", "optuna", "opensmile", "sklearn"} <= absent
    environment = os.environ | {"PYTHONPATH": str(wheel), "EARTUNE_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", ONLY_THE_FOLDER, folder, wavs[0], *absent]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert not done.stderr, done.stderr
    assert json.loads(done.stdout)["predictions"][0]["probabilities"] == pytest.approx(expected)

    # Where the copy lies is no part of the model, so what is made from it is whole again.
    carried = eartune.load_model(folder)
    assert eartune.export(carried, tmp_path / "model.onnx").difference < 1e-4
    package(carried.classifier, tmp_path / "again")
    complete_folder(tmp_path / "again", classifier=carried.classifier)
    shutil.rmtree(folder)
    again = eartune.load_model(tmp_path / "again").predict(wavs[0])
    assert again[model.classes].iloc[0].to_dict() == pytest.approx(expected)


def test_a_folder_without_its_encoder_says_so_and_requires_the_hub(svm, tmp_path, capsys):
    settings = ENCODER | {"model": str(copy_of("wavlm", tmp_path))}
    model = model_of(svm, {"embeddings": settings}, [("ridge", "embeddings", {})])
    package(model.classifier, tmp_path / "model")
    Path(settings["model"], "model.safetensors").unlink()
    complete_folder(tmp_path / "model")
    assert "does not carry the model's encoder" in capsys.readouterr().err
    assert "safetensors" in [requirement.name for requirement in required(tmp_path / "model")]


def test_a_study_s_storage_url_stays_out_of_the_model(train, manifest, tmp_path):
    storage = f"sqlite:///{tmp_path}/hunter2.db"
    model = train("kept", {"manifest": manifest}, storage=storage)
    assert (tmp_path / "hunter2.db").exists()
    files = [path for path in model.home.path.with_name("kept").rglob("*") if path.is_file()]
    assert files and not any(b"hunter2" in path.read_bytes() for path in files)


def test_the_card_is_in_the_folder_and_the_registry(pulled, svm, searched_home):
    card = (pulled / "README.md").read_text()
    record = svm.classifier.record
    version = open_client(Home.at(searched_home)).get_model_version("voices.addressee", "1")
    assert version.description == card
    test = f"test: 10 examples, speakers {record.groups['test'][0]}"
    for text in (f"UAR {svm.dev:.3f}", test, "research only", "- C: ", "compare: opensmile"):
        assert text in card


def test_users_names_stay_text_in_the_card(svm):
    card = model_card(replace(svm.classifier, classes=["![x](y)", "<b>\n# z"]))
    assert r"Classes: !\[x\](y), \<b\> \# z." in card


def test_the_card_lists_what_the_checks_found(svm):
    findings = [Finding("shortcut", "voices: loudness alone tells the classes apart")]
    record = svm.classifier.record.model_copy(update={"findings": findings})
    card = model_card(replace(svm.classifier, record=record))
    assert "- voices: loudness alone tells the classes apart." in card


def test_another_extractor_version_is_pointed_out(cli, pulled, wavs, tmp_path):
    assert cli("predict", pulled, wavs[0])[2] == ""
    folder = shutil.copytree(pulled, tmp_path / "old") / "classifier"
    classifier = load_classifier(folder)
    classifier.record.versions["compare"] = "opensmile 1.0"
    save_classifier(classifier, folder)
    status, _, error = cli("predict", tmp_path / "old", wavs[0])
    assert status == 0 and "`compare` features of version opensmile 1.0" in error
