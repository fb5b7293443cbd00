import pytest
from scipy.stats import binomtest
from sklearn.metrics import f1_score

import eartune
from eartune.data_io.synthetic import dialogues
from eartune.search.experiments.cells import evaluation


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    dialogues.write_corpus(folder, dialogues=5, overlaps=4)
    return {name: folder / f"{name}.csv" for name in ("overlaps", "words", "recordings")}


@pytest.mark.parametrize(
    ("left_out", "sets"),
    [("", ["overlap-acoustic", "ngrams", "overlap-acoustic+ngrams"]), ("recordings", ["ngrams"])],
)
def test_overlaps_get_the_feature_sets_that_they_allow(calls, make_study, lay_out, left_out, sets):
    corpus = {name: path for name, path in calls.items() if name != left_out}
    study = make_study(corpora={"calls": corpus}, model=["svm", "dnn", "text-cnn"])
    expected = [(model, one) for model in ("svm", "dnn") for one in sets] + [("text-cnn", "tokens")]
    assert [tuple(cell.facts.values()) for cell in lay_out("ablation", study).cells] == expected


def test_the_table_and_mcnemar_s_test_agree_with_others(site, study_of, solve):
    table = site(gap=0.7)
    table["text"] = [
        f"{label} {row % 5}" if row % 7 else "well" for row, label in table.label.items()
    ]
    found = solve("ablation", study_of({"a": table}, features=["table", "ngrams"]))
    assert [row["features"] for row in found.rows] == ["table", "ngrams", "table+ngrams"]
    hits = []
    for row, (cell, done) in zip(found.rows, found.results.items(), strict=True):
        for prefix, part in (("dev_", "dev"), ("", "held")):
            scored = evaluation(found.plan, cell, done, 0, part)
            f1s = f1_score(scored.truth, scored.probabilities.argmax(1), average=None)
            figures = [row[prefix + key] for key in ("f1_calm", "f1_loud", "macro_f1")]
            assert figures == pytest.approx([*f1s, f1s.mean()])
        assert row["dev_uar"] == pytest.approx(done.dev)
        hits.append(scored.hits)
    wins, losses = (hits[0] & ~hits[1]).sum(), (hits[1] & ~hits[0]).sum()
    expected = binomtest(int(wins), int(wins + losses)).pvalue
    assert found.tables["mcnemar"]["mcnemar_p"][0] == pytest.approx(expected)


def test_a_cell_finds_and_scores_what_a_search_does(site, study_of, solve, shared_home):
    study = study_of({"mirror": site(gap=0.8)}, name="mirror", trials=8, folds=3)
    found = solve("ablation", study)
    best = eartune.run_study(study, home=shared_home, workers=1).best
    (done,) = found.results.values()
    assert (done.params, done.dev) == (best.params, best.dev)
    scored = eartune.evaluate(eartune.load_model("mirror.mood", home=shared_home))
    assert found.rows[0]["uar"] == scored.uar
    ours, theirs = (sorted(own[:, 0]) for own in (done.arrays["held/mirror"], scored.probabilities))
    assert ours == pytest.approx(theirs, abs=1e-5)
