import base64
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import soundfile
from sklearn.metrics import confusion_matrix, recall_score

import eartune
from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.data_io.synthetic import dialogues
from eartune.models.cost import Cost
from eartune.models.outcome import Scores
from eartune.models.pruning import Point
from eartune.search.commands.report import study_page
from eartune.search.engine.trial_store import Trial, find_study
from eartune.search.report.audio import playable
from eartune.search.report.class_results import calibration_error, reliability
from eartune.search.report.costs import cost_blocks
from eartune.search.report.importance import importances
from eartune.search.report.page import Facts, Page, Plot, Table
from eartune.search.report.trials import search_sections
from eartune.search.storage.home import Home
from eartune.search.study.limits import Limits
from eartune.search.tracking.client import open_client


def page_of(name, home, **options):
    return study_page(find_study(name, Home.at(home)), Home.at(home), **options)


def blocks(page, kind):
    found = (block for section in page.sections for block in section.blocks)
    return {block.name: block for block in found if isinstance(block, kind)}


def test_the_page_stands_alone_is_attached_and_leaves_the_test_part_alone(cli, home, manifest):
    status, out, _ = cli("report", "--by", "Gender", "--home", home, "--json")
    assert status == 0
    written = json.loads(out)
    client = open_client(Home.at(home))
    assert client.get_run(written["run_id"]).info.run_name == "lstm"
    attached = client.download_artifacts(written["run_id"], "report.html", str(home.parent))
    html = Path(written["report"]).read_text("utf-8")
    assert html == Path(attached).read_text("utf-8")
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.+?)"', html))
    assert str(manifest.parent) not in html and str(home) not in html
    record = eartune.load_model("voices.addressee/2", home=home).classifier.record
    assert f">{record.params['learning_rate']!r}</td>" in html
    assert f">{record.versions['tensorflow']}</td>" in html
    names = {path.rpartition("/")[2] for path in written["files"]}
    assert {"curves.pdf", "parameters.png", "dev-confusion.tex", "dev-by-speaker.csv"} <= names
    assert any(name.startswith("dev-by-gender") for name in names)
    assert not any(name.startswith("test") for name in names) and "Test UAR" not in html
    assert not any(f"{speaker}_0" in html for speaker in record.groups["test"])


def test_the_figures_agree_with_the_search_and_with_scikit_learn(home, manifest):
    page = page_of("svm", home, test=True)
    tables, model = (
        blocks(page, Table),
        eartune.load_model("voices.addressee/1", home=home),
    )
    assert "curves" not in blocks(page, Plot)
    assert tables["dev-classes"].frame["recall"].mean() == pytest.approx(model.dev)
    assert tables["trials"].frame["dev UAR"][0] == model.dev
    rows = pd.read_csv(manifest)
    rows = rows[rows["speaker"].isin(model.classifier.record.groups["test"])]
    guesses = model.predict([manifest.parent / file for file in rows["file"]])["label"]
    counts = tables["test-confusion"].frame.iloc[:, 1:].to_numpy()
    assert (counts == confusion_matrix(rows["label"], guesses)).all()
    uar = recall_score(rows["label"], guesses, average="macro")
    assert page.sections[0].blocks[0].values["Test UAR"] == f"{uar:.3f}"


def test_bad_requests_are_refused_and_nothing_is_overwritten(cli, home, tmp_path):
    paper = tmp_path / "paper.html"
    paper.write_text("mine")
    for words, message in [
        (["svm", "--by", "gendr"], "did you mean gender?"),
        (["lstn"], "did you mean lstm?"),
        (["svm", "-o", paper], "is not a report"),
    ]:
        status, _, error = cli("report", *words, "--home", home)
        assert status == 2 and message in error
    assert paper.read_text() == "mine" and not (home / "reports").exists()


def test_tables_with_folds_and_several_corpora_after_a_move(tmp_path, searched_home):
    old, chance, corpora = tmp_path / "old", np.random.default_rng(0), {}
    shutil.copytree(searched_home, old / "mlruns")
    for name, more in ("a", {"speaker": np.arange(120) // 12, "site": "x"}), ("b", {}):
        features = {f"f{number}": chance.normal(np.arange(120) % 2) for number in range(3)}
        rows = pd.DataFrame({"label": ["$low", "<high>$"] * 60, **more, **features})
        rows.to_csv(old / f"{name}.csv", index=False)
        corpora[name] = {"table": old / f"{name}.csv", "feature_columns": "f*"}
    study = eartune.Study(task="height", corpora=corpora, folds=2, trials=1, metric="macro_f1")
    scores = eartune.run_study(study, home=old / "mlruns", workers=1).best.scores
    page = page_of("study", old.rename(tmp_path / "new") / "mlruns", by=["site"])
    results = [section for section in page.sections if section.title.startswith("Dev results")]
    shown = [section.blocks[0].values["Macro-F1"] for section in results]
    assert shown == [f"{scores[name]:.3f}" for name in "ab"]
    assert sum("by-site" in name for name in blocks(page, Table)) == 1
    html = page.html()
    assert "2 folds" in html and "speakers are unknown" in html
    assert "<audio" not in html and "<high>" not in html


def test_overlaps_are_reported_by_dialogue_with_words_and_audio(tmp_path, home):
    folder = dialogues.write_corpus(tmp_path / "calls", dialogues=5, overlaps=10)
    corpus = {name: folder / f"{name}.csv" for name in ("overlaps", "words", "recordings")}
    study = eartune.Study(task="kind", corpora={"calls": corpus}, features="ngrams", trials=1)
    eartune.run_study(study, home=home, workers=1)
    tables = blocks(page := page_of("study", home, by=["cue"]), Table)
    (dev,) = (section for section in page.sections if section.title == "Dev results")
    facts = next(block for block in dev.blocks if isinstance(block, Facts)).values
    assert len(tables["dev-by-dialogue"].frame) == int(facts["Dialogues"])
    errors = tables["dev-errors"]
    assert errors.frame["p(true)"].is_monotonic_increasing and errors.frame["text"].all()
    played = re.findall(r'audio/mpeg;base64,([^"]+)', Page("", [dev]).html())
    assert [base64.b64decode(sound) for sound in played] == errors.audio != []
    assert not blocks(page_of("study", home, audio=False), Table)["dev-errors"].audio


def test_played_audio_is_the_clip_and_bounded(tmp_path):
    time = np.arange(60 * 8000) / 8000
    soundfile.write(
        tmp_path / "long.wav", np.sin(2 * np.pi * np.where(time < 5, 200, 900) * time), 8000
    )
    clip = Clip(str(tmp_path / "long.wav"), start=5)
    assert len(read_clip(clip)[0]) == 55 * 8000
    signal, rate = soundfile.read(io.BytesIO(mp3 := playable([clip])))
    assert len(mp3) < 60_000 and len(signal) / rate == pytest.approx(10, abs=0.2)
    assert abs(np.fft.rfft(signal[rate : 2 * rate])).argmax() == 900


def test_the_calibration_error_matches_a_case_worked_out_on_paper():
    class Result:
        probabilities = np.array([[1, 0], [0.08, 0.92], [0.55, 0.45], [0.45, 0.55], [0.55, 0.45]])
        truth = np.array([0, 0, 0, 1, 1])

    error = calibration_error(reliability(Result))
    assert error == pytest.approx(2 / 5 * (0.96 - 0.5) + 3 / 5 * (2 / 3 - 0.55))


def made_up_trial(number, state, params, score, curve=()):
    result = None if score is None else Scores(score, {"corpus": score}, best_epoch=score)
    return Trial(number, state, params, "", 1, list(curve), result=result)


def test_thousands_of_made_up_trials_of_two_families_give_a_light_page():
    study, trials, chance = optuna.create_study(direction="maximize"), [], np.random.default_rng(0)
    kinds = optuna.distributions
    domains = {"model": kinds.CategoricalDistribution(["svm", "dnn"])}
    domains |= {name: kinds.FloatDistribution(1e-4, 1, log=True) for name in ("C", "rate", "idle")}
    for number in range(3000):
        model, (used, idle) = ["svm", "dnn"][number % 2], 10 ** chance.uniform(-4, 0, 2)
        params = {"model": model, "C" if model == "svm" else "rate": used, "idle": idle}
        state = "COMPLETE" if number % 7 else "PRUNED" if number % 3 else "FAIL"
        value = 0.9 + np.log10(used) / 10 if state == "COMPLETE" else None
        frozen = {"params": params, "distributions": {name: domains[name] for name in params}}
        study.add_trial(
            optuna.create_trial(state=optuna.trial.TrialState[state], value=value, **frozen)
        )
        curve = [Point(0, work, chance.random(), 1) for work in range(1 if model == "svm" else 20)]
        state = state.lower().replace("fail", "failed")
        trials.append(made_up_trial(number, state, params, value, curve))
    shares = importances(study, trials)
    assert min(shares["C"], shares["rate"]) > 10 * max(shares["idle"], shares["model"])
    page = Page("many", search_sections(study, trials, "UAR"))
    assert list(blocks(page, Plot)) == ["history", "importance", "parameters", "curves"]
    assert len(page.html()) < 1_500_000


def made_up_search(rates, scores):
    """A study whose trials have these learning rates, and are pruned where the score is None."""
    study, trials, chance = optuna.create_study(direction="maximize"), [], np.random.default_rng(0)
    domains = {
        "rate": optuna.distributions.FloatDistribution(1e-5, 1, log=True),
        "dropout": optuna.distributions.FloatDistribution(0, 1),
    }
    for number, (rate, score) in enumerate(zip(rates, scores, strict=True)):
        params = {"rate": rate, "dropout": chance.random()}
        state = "pruned" if score is None else "complete"
        frozen = {"params": params, "distributions": domains, "value": score}
        study.add_trial(optuna.create_trial(state=optuna.trial.TrialState[state.upper()], **frozen))
        trials.append(made_up_trial(number, state, params | {"model": "dnn"}, score))
    return study, trials


@pytest.mark.parametrize("pruned", [8, 50])
def test_a_parameter_whose_extremes_get_trials_pruned_is_important(pruned):
    chance = np.random.default_rng(1)
    rates = [*10 ** chance.uniform(-3.1, -2.9, 12), *np.resize([1.1e-5, 0.9], pruned)]
    study, trials = made_up_search(rates, [*chance.uniform(0.7, 0.8, 12), *[None] * pruned])
    assert importances(study, trials)["rate"] > 0.6


def test_the_best_score_is_drawn_against_time_where_the_study_recorded_it():
    study, trials = made_up_search([0.1, 0.2, 0.3, 0.4], [0.6, 0.8, None, 0.5])
    assert "time" not in blocks(Page("old", search_sections(study, trials, "UAR")), Plot)
    times = [5, 20, 30, 12]
    trials = [replace(trial, elapsed=time) for trial, time in zip(trials, times, strict=True)]
    plot = blocks(Page("new", search_sections(study, trials, "UAR")), Plot)["time"]
    line = plot.figure.axes[0].lines[0].get_xydata()
    assert line.tolist() == [[5, 0.6], [12, 0.6], [20, 0.8], [30, 0.8]]


def test_the_best_score_is_drawn_against_cost_with_the_studys_limit():
    _, trials = made_up_search([0.1, 0.2, 0.3, 0.4], [0.6, 0.8, None, 0.5])
    assert cost_blocks(trials, "UAR", Limits(), has_audio=True) == []
    costs = [Cost(0.01, 3), Cost(0.5, 2), None, Cost(0.02, 1)]
    trials = [replace(trial, cost=cost) for trial, cost in zip(trials, costs, strict=True)]
    plots = cost_blocks(trials, "UAR", Limits(latency=0.05), has_audio=True)
    latency, size = (plot.figure.axes[0] for plot in plots)
    best, limit = latency.lines
    assert best.get_xydata().tolist()[:3] == [[0.01, 0.6], [0.02, 0.6], [0.5, 0.8]]
    assert limit.get_xdata()[0] == 0.05 and latency.get_xscale() == "log"
    assert size.lines[0].get_xydata().tolist()[:3] == [[1, 0.5], [2, 0.8], [3, 0.8]]
