import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.models.family import FAMILIES, find_family
from eartune.models.recipe import Recipe
from eartune.search.report import references
from eartune.search.report.descriptions import model_sentences
from eartune.search.report.prose import Prose, paragraph

CLASSES = ["50% & $more", "wütend_#1 \\input{x}"]


@pytest.fixture(scope="module")
def written(tmp_path_factory, searched_home):
    """The report on an ensemble of SVMs with mixup, its test results, and the model."""
    folder = tmp_path_factory.mktemp("methods")
    home = shutil.copytree(searched_home, folder / "mlruns")
    rng = np.random.default_rng(0)
    features = {f"f{number}": rng.normal(np.arange(240) % 2) for number in range(3)}
    rows = pd.DataFrame({"label": CLASSES * 120, "speaker": np.arange(240) // 12, **features})
    rows.to_csv(folder / "table.csv", index=False)
    study = eartune.Study(
        task="height",
        corpora={"a_b": {"table": folder / "table.csv", "feature_columns": "f*"}},
        trials=2,
        folds=2,
        ensemble=2,
        space={"mixup_k": 1},
    )
    eartune.run_study(study, home=home, workers=1)
    model = eartune.load_model("a_b.height", home=home)
    return eartune.report("study", test=True, home=home), eartune.evaluate(model), model


def test_the_prose_gives_the_test_score_and_leaves_exact_settings_to_a_table(written):
    report, test, model = written
    files = {path.name: path for path in report.files}
    text = files["methods.tex"].read_text("utf-8")
    low, high = test.uar_ci
    assert f"UAR was {test.uar:.3f} (95\\% confidence interval {low:.3f} to {high:.3f})" in text
    assert "with the speaker as the unit" in text and "an ensemble" in text
    assert "a support vector machine~\\cite{cortes1995svm}" in text
    assert not re.search(r"\.\d{8}|mixup\\_|True", text)
    record = model.classifier.record
    (table,) = (path for name, path in files.items() if re.fullmatch(r"settings-.*\.csv", name))
    settings = pd.read_csv(table, index_col="setting")
    assert float(settings[f"trial {record.trial}"]["C"]) == record.params["C"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_exported_latex_and_every_reference_compile(written, tmp_path):
    sources = [path for path in written[0].files if path.suffix in (".tex", ".bib")]
    for path in sources:
        shutil.copy(path, tmp_path)
    known = [
        value for value in vars(references).values() if isinstance(value, references.Reference)
    ]
    cited = (tmp_path / "methods.bib").read_text("utf-8")
    Prose("others", [[paper for paper in known if paper.key not in cited]]).save(tmp_path)
    inputs = [rf"\input{{{path.name}}}\par" for path in sorted(tmp_path.glob("*.tex"))]
    lines = [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *inputs]
    lines.append(r"\bibliographystyle{plain}\bibliography{methods,others}\end{document}")
    (tmp_path / "paper.tex").write_text("\n".join(lines))
    pdflatex = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "paper"]
    for command in pdflatex, ["bibtex", "paper"], pdflatex, pdflatex:
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert run.returncode == 0 and b"Warning--" not in run.stdout, run.stdout[-1500:]
    assert b"undefined" not in run.stdout
    assert (tmp_path / "paper.bbl").read_text("utf-8").count(r"\bibitem") == len(known)


def described(classifier, family, features, params):
    sentences = model_sentences(Recipe(family, features, params), classifier, "It")
    return Prose("methods", [paragraph(sentences)]).plain[0]


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_is_described_from_its_own_parameters(written, name):
    params = {"width_1": 8, "width_2": 4}
    for key, parameter in find_family(name).parameters.items():
        domain = parameter.default
        params[key] = domain[-1] if isinstance(domain, tuple) else domain.high
    text = described(written[2].classifier, name, ("egemaps",), params)
    assert "eGeMAPS (Eyben et al., 2016)" in text and "family" not in text and "_" not in text


def test_a_users_own_parts_are_named_and_an_encoders_folder_is_not(written):
    classifier = written[2].classifier
    sets = {"embeddings": {"model": "/home/someone/WavLM-tuned"}}
    classifier = replace(classifier, frontend=classifier.frontend.model_copy(update={"sets": sets}))
    params = {"layer": 0.5, "pooling": "mean", "epochs": 3}
    assert described(classifier, "mine:Forest", ("embeddings", "mine:Pitch"), params) == (
        "It was a model of the family “mine:Forest”. It read the mean over time of the layer at "
        "50% of the depth of the pretrained speech encoder WavLM-tuned (Chen et al., 2022), "
        "together with the feature set “mine:Pitch”."
    )
