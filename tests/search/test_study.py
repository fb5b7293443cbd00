import pytest

import eartune
from eartune.features.parameters import Range
from eartune.search.engine.sampling import Sampler
from eartune.search.storage.home import Home
from eartune.search.study.plan import make_plan
from eartune.search.study.settings import read_study

CLEAN = """\
task: addressee
corpora:
  voices:
    manifest: {manifest}
model: lstm
trials: 10
space:
  learning_rate: {{low: 1e-4, high: 1e-2, log: true}}
  mixup_k: [0, 1, 2]
  dropout: 0.25
"""


@pytest.fixture
def plan(tmp_path, manifest):
    def make(text=CLEAN, change=lambda text: text, encoding="utf-8"):
        path = tmp_path / "first try.yaml"
        path.write_bytes(change(text.format(manifest=manifest)).encode(encoding))
        return make_plan(path, Home.at(tmp_path / "mlruns"))

    return make


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text, "utf-8-sig"),
        (lambda text: text.replace("\n", "\r\n"), "utf-16"),
        (lambda text: text.replace("  ", "\t"), "utf-8"),
        (lambda text: text.replace(": ", ":\xa0").replace("lstm", "“lstm”"), "utf-8"),
        (lambda text: "---\n# Größe\n\n" + text + "seed:\nfeatures:\n", "cp1252"),
        (lambda text: text.replace("model: lstm", "Model: LSTM").replace("true", "Yes"), "utf-8"),
        (
            lambda text: text.replace("learning_rate", "Learning rate").replace("0.25", "0,25"),
            "utf-8",
        ),
        (lambda text: text.replace("trials: 10", "trials: 010"), "utf-8"),
    ],
)
def test_a_study_file_reads_the_same_however_it_was_typed(plan, change, encoding):
    made = plan(change=change, encoding=encoding)
    assert (made.study.name, made.study.trials, made.space.sets) == (
        "first try",
        10,
        ["compare-lld"],
    )
    assert made.space.stated == {
        "lstm": {"learning_rate": Range(1e-4, 1e-2, True), "mixup_k": (0, 1, 2), "dropout": (0.25,)}
    }


def test_speakers_and_classes_stay_text(tmp_path):
    path = tmp_path / "s.yaml"
    path.write_text("task: t\nclasses: [no, yes, NA]\ncorpora: {c: {manifest: m, dev: [010, 03]}}")
    study, _ = read_study(path)
    assert (study.classes, study.corpora["c"].dev) == (["no", "yes", "NA"], ("010", "03"))
    assert study.corpora["c"].manifest == tmp_path / "m"


def test_every_problem_of_the_study_and_its_manifest_is_reported_at_once(plan, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "m.csv").write_text("file,label,speaker\nbad.wav,a,1\ngone.wav,b,2\nbad.wav,,3\n")
    text = (
        "task: t\ncorpora: {{c: {{manifest: m.csv}}}}\ntrails: 3\nseed: x\nmodel: dnn\n"
        "space:\n  learning_rate: {{low: 1, high: 0.1}}\n  dropuot: 0.1\n  window: 2\n"
        "  mixup_k: [-1]\n  noise: {{low: 0, high: 1, log: true}}\n"
    )
    with pytest.raises(eartune.InputError) as error:
        plan(text)
    for part in [
        *("did you mean trials?", "seed", "low (1.0) is above high (0.1)", "did you mean dropout?"),
        *("only of lstm, e2e", "space.mixup_k", "log range", "row 2", "row 3", "label is empty"),
    ]:
        assert part in str(error.value)


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("trials: 3", "line 11: trials is given twice"),
        ("features: compare", "compare holds vectors, which lstm cannot read"),
        ("features: [compare-lld, logmel]", "can be joined"),
        ("features: compar-lld", "did you mean compare-lld"),
        ("target: voice", "did you mean voices"),
        ("classes: [human]", "class"),
        ("extractors: {{compare-lld: {{sample_rate: 5}}}}", "extractors.compare-lld.sample_rate"),
        ("#" * 2**20, "larger than"),
        ("a: &a [*a]", "line 11"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_study_is_explained(plan, addition, message):
    with pytest.raises(eartune.InputError, match=message):
        plan(CLEAN + addition)


def test_a_study_built_in_code_is_checked_too(make_study):
    with pytest.raises(eartune.InputError, match="did you mean trials"):
        make_study(trails=3)


def drawn(make_study, tmp_path, **changes):
    space = make_plan(make_study(**changes), Home.at(tmp_path)).space
    sampler = Sampler(space, 0, [], [])
    return [sampler.ask().recipe for _ in range(40)]


def test_each_layer_draws_its_own_width_unless_told_otherwise(make_study, tmp_path):
    def widths(**space):
        space = {"depth": {"low": 1, "high": 2}, "width": [8, 16]} | space
        recipes = drawn(make_study, tmp_path, model="dnn", space=space)
        return {(recipe.params["width_1"], recipe.params.get("width_2")) for recipe in recipes}

    assert widths() == {(first, second) for first in (8, 16) for second in (8, 16, None)}
    assert widths(same_width=True, depth=2) == {(8, 8), (16, 16)}
    assert widths(width_1=99, depth=2) == {(99, 8), (99, 16)}


def test_families_and_feature_sets_are_searched_together(make_study, tmp_path):
    space = {"features": ["egemaps", ["compare", "egemaps"], "logmel"], "svm": {"mixup_k": 3}}
    recipes = drawn(make_study, tmp_path, model=["svm", "lstm"], space=space)
    assert {recipe[:2] for recipe in recipes} == {
        ("svm", ("egemaps",)),
        ("svm", ("compare", "egemaps")),
        ("lstm", ("logmel",)),
    }
    for model, _, params in recipes:
        assert (params["mixup_k"] == 3) == (model == "svm")
        assert ("mixup_alpha" in params) == (params["mixup_k"] > 0)
        assert ("noise" in params) == (params["mixup_k"] == 0)
