import numpy as np
import pytest

import eartune
from eartune.features.parameters import Range
from eartune.search.experiments.cell_store import CellStore


@pytest.fixture
def sites(site):
    return {"a": site(0), "b": site(1), "c": site(2)}


def without_c(found):
    return [done for cell, done in found.results.items() if cell.facts["train"] == "all but c"]


def by_features(found, done):
    """The probabilities for c's test part, in an order that does not depend on its labels."""
    values = found.plan.corpora[2].values["f2"].to_numpy()[found.plan.splits[2].test]
    return done.arrays["held/c"][np.argsort(values)]


def test_every_scheme_is_scored_on_every_corpus(sites, study_of, solve):
    rows = solve("cross-corpus", study_of(sites, space={"C": 0.1})).rows
    assert len(rows) == (3 + 3 + 1) * 2 * 3
    unseen = {(row["train"], row["test"]) for row in rows if not row["seen"]}
    pairs = {(train, test) for train in "abc" for test in "abc" if train != test}
    assert unseen == pairs | {(f"all but {name}", name) for name in "abc"}
    assert {row["n"] for row in rows} == {24}
    assert np.mean([row["uar"] for row in rows]) > 0.75


def test_a_left_out_corpus_s_labels_reach_neither_training_nor_selection(sites, study_of, solve):
    first = solve("cross-corpus", study_of(sites, trials=4), schemes="loco")
    sites["c"]["label"] = sites["c"]["label"].map({"calm": "loud", "loud": "calm"})
    second = solve("cross-corpus", study_of(sites, trials=4), schemes="loco")
    for one, other in zip(without_c(first), without_c(second), strict=True):
        assert (one.params, one.dev) == (other.params, other.dev)
        np.testing.assert_allclose(by_features(first, one), by_features(second, other), atol=1e-5)
    # The change does reach the cells that train on c.
    assert next(iter(first.results.values())).dev > next(iter(second.results.values())).dev + 0.1


def test_an_unseen_corpus_is_normalised_on_its_own_training_part(sites, study_of, solve):
    def predicted():
        found = solve("cross-corpus", study_of(sites), schemes="loco", mixup=False)
        return by_features(found, without_c(found)[0])

    plain, columns = predicted(), [f"f{number}" for number in range(12)]
    sites["c"][columns] = sites["c"][columns] * 40 + 500
    np.testing.assert_allclose(predicted(), plain, atol=1e-3)
    sites["c"].loc[sites["c"]["split"] == "test", ["f0", "f1"]] += 200
    assert (predicted().argmax(1) == 1).all()  # its test part's own statistics would undo that


@pytest.mark.parametrize(
    ("stated", "mixing"), [(0, (2,)), ([0, 1, 3], (1, 3)), ({"low": 0, "high": 4}, Range(1, 4))]
)
def test_mixup_is_off_or_on_whatever_the_space_allows(sites, study_of, lay_out, stated, mixing):
    cells = lay_out("cross-corpus", study_of(sites, space={"mixup_k": stated}), schemes="ALL").cells
    assert [cell.space.domains("svm")["mixup_k"] for cell in cells] == [(0,), mixing]


def test_with_two_corpora_loco_reuses_the_single_corpus_cells(site, study_of, lay_out):
    experiment = lay_out("cross-corpus", study_of({"a": site(0), "b": site(1)}))
    assert len(experiment.cells) == 10
    assert len(set(map(CellStore(experiment.plan).key, experiment.cells))) == 6


def test_one_corpus_is_refused(site, study_of, lay_out):
    with pytest.raises(eartune.InputError, match="at least two corpora"):
        lay_out("cross-corpus", study_of({"a": site()}))
