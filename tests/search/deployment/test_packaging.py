import base64
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from mlflow import pyfunc
from mlflow.exceptions import MlflowException

import eartune
from eartune.data_io.checks.findings import Finding
from eartune.models.storage import load_classifier, save_classifier
from eartune.search.deployment.answers import plain_rows
from eartune.search.registry.card import model_card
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


def test_a_folder_holds_no_pickle_and_never_asks_pip_for_eartune(pulled):
    suffixes = {path.suffix for path in pulled.rglob("*")}
    assert suffixes == {"", ".json", ".npz", ".md", ".txt", ".yaml"}
    pins = [line for line in (pulled / "requirements.txt").open() if line[0] != "#"]
    assert f"pandas=={pd.__version__}\n" in pins
    assert not any("eartune" in pin.lower() for pin in pins)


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
