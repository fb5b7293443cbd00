import numpy as np
import pytest

import eartune
from eartune.search.storage.home import Home
from eartune.search.tracking.client import open_client

# An RBF machine keeps its support vectors, and so is many times the size of a linear one.
KERNELS = {"kernel": ["linear", "rbf"], "C": [1.0, 2.0]}


def curved(rows):
    """Classes that only the RBF kernel can tell apart."""
    table = rows.assign(label=np.where(abs(rows.x0) > 0.7, "far", "near"))
    return table.assign(**{f"x{column}": table.x0 for column in range(1, 20)})


def stored_megabytes(model):
    members = model.classifier.members
    return sum(array.nbytes for member in members for array in member.weights.values()) / 1e6


def test_limits_replace_a_champion_that_breaks_them(search, rows):
    study = {"task": "sized", "table": curved(rows), "space": KERNELS, "trials": 6}
    free = search("free", **study)
    assert {trial.params["kernel"] for trial in free.trials} == {"linear", "rbf"}
    assert free.best.params["kernel"] == "rbf"
    size = stored_megabytes(eartune.load_model("t.sized"))
    assert size <= free.best.cost.megabytes < 1.2 * size
    logged = open_client(Home.at(None)).get_run(free.best.run_id).data.metrics
    assert logged["megabytes"] == free.best.cost.megabytes
    assert logged["latency"] == free.best.cost.latency > 0

    small = search("free", limits={"megabytes": size / 2}, **study)
    (version,) = small.registered
    assert small.best.params["kernel"] == "linear"
    assert version.champion and version.dev < free.best.dev
    assert "replaces version 1, which breaks the limits" in version.note
    assert stored_megabytes(eartune.load_model("t.sized")) < version.megabytes < size / 2

    eartune.promote("t.sized/1")
    (version,) = search("free", limits={"megabytes": size / 2}, **study).registered
    assert not version.champion and "The champion breaks the limits" in version.note

    with pytest.raises(eartune.EartuneError, match=r"no trial is within.*nearest is trial \d"):
        search("free", limits={"megabytes": 1e-6}, **study)


@pytest.mark.parametrize("model", ["svm", "auto"])
def test_an_ensemble_gives_up_members_to_stay_within_the_limits(search, model):
    # Nothing predicts this column, so the models err differently, and a blend errs less.
    study = {"model": model, "ensemble": 3, "trials": 3, "label": "noise", "kind": "regression"}
    if model == "auto":
        study["space"] = {"dnn": {"epochs": 1, "width": 8}}
    result = search(f"joined-{model}", **study)
    (whole,) = result.registered
    assert len(whole.trials) > 1
    costs = [result.trials[number].cost.megabytes for number in whole.trials]
    assert whole.megabytes == pytest.approx(sum(costs))
    limit = 0.99 * whole.megabytes
    (part,) = search(f"joined-{model}", limits={"megabytes": limit}, **study).registered
    assert part.champion and part.megabytes <= limit


def test_features_that_break_the_limits_are_refused_before_any_work(search, manifest):
    corpora = {"voices": {"manifest": manifest}}
    with pytest.raises(eartune.InputError, match=r"features alone break them: egemaps \(latency"):
        search("instant", corpora=corpora, features="egemaps", limits={"latency": 1e-7})
    with pytest.raises(eartune.InputError, match="holds no study instant"):
        eartune.list_trials("instant")
