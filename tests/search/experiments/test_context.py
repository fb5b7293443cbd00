import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

import eartune
from eartune.search.experiments.context import t_tests


@given(st.integers(0, 10_000), st.integers(2, 10))
def test_t_tests_agree_with_scipy(seed, folds):
    rng = np.random.default_rng(seed)
    uars = {(scheme, window): rng.random(folds) for scheme in ("none", "all") for window in (1, 2)}
    tests = list(t_tests(uars))
    assert len(tests) == 4  # never across both scheme and window
    for test in tests:
        pair = (test["scheme"], test["window"]), (test["against_scheme"], test["against_window"])
        expected = ttest_rel(*(uars[point] for point in pair))
        assert (test["t"], test["p"]) == pytest.approx((expected.statistic, expected.pvalue))


def test_equal_folds_have_no_p():
    (test,) = t_tests({("none", 1): [0.5, 0.7], ("within", 1): [0.5, 0.7]})
    assert (test["difference"], test["p"]) == (0, None)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ([], {"none": [1], "within": [1], "with a": [1, 0], "with c": [1, 2], "all": [1, 0, 2]}),
        ("C, None", {"none": [1], "with c": [1, 2]}),
        (["with b"], {"within": [1]}),
    ],
)
def test_each_scheme_trains_on_its_corpora(make_study, manifest, lay_out, asked, expected):
    study = make_study(corpora={name: {"manifest": manifest} for name in "abc"}, model="lstm")
    cells = lay_out("context", study, target="b", schemes=asked, windows="1/4, 2", folds=2).cells
    assert {cell.facts["scheme"]: list(cell.training) for cell in cells} == expected
    assert len(cells) == len(expected) * 2 * 2
    for cell in cells:
        domains = cell.space.domains("lstm")
        assert domains["window"] == (cell.facts["window"],) in [(0.25,), (2,)]
        assert (domains["mixup_k"] == (0,)) == (cell.facts["scheme"] == "none")
        assert cell.target == "b"


def test_a_network_gets_a_curve(make_study, solve):
    space = {"epochs": 1, "width": 4, "depth": 1}
    study = make_study(model="lstm", features="logmel", trials=1, space=space)
    found = solve("context", study, windows=[0.25], folds=2)
    assert [(row["scheme"], row["n"]) for row in found.rows] == [("none", 50), ("within", 50)]
    folds = found.tables["folds"].groupby("scheme")["uar"].mean()
    (difference,) = found.tables["t-tests"]["difference"]
    assert difference == pytest.approx(folds["within"] - folds["none"])


def test_a_model_without_windows_is_refused(make_study, lay_out):
    with pytest.raises(eartune.InputError, match="`window`, which is no parameter of svm"):
        lay_out("context", make_study())
