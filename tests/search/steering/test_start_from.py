import numpy as np
import pytest

import eartune
from eartune.features.parameters import Range
from eartune.models.outcome import Scores
from eartune.search.engine.placement import place
from eartune.search.engine.sampling import Sampler
from eartune.search.engine.trial_store import Trial
from eartune.search.engine.warm_start import WarmStart
from eartune.search.study.space import Space

WIDE = {"C": {"low": 1e-5, "high": 10, "log": True}, "mixup_k": 1}


def svm_space(low, high):
    return Space({"svm": [("table",)]}, {"svm": {"C": Range(low, high, log=True)}})


def svm_trial(number, strength, score):
    recipe = svm_space(1, 2).recipe(lambda name, domain: strength if name == "C" else domain[0])
    return Trial(number, "complete", recipe.flat(), "", 1, [], result=Scores(score, {}, score))


def test_a_narrowed_study_repeats_the_earlier_winner_first(search, capsys):
    earlier = search("wide", space=WIDE, trials=5)
    best = earlier.best
    narrow = WIDE | {"C": {"low": best.params["C"] / 30, "high": best.params["C"] * 30}}
    with pytest.raises(eartune.InputError, match="`start_from: wide`"):
        search("wide", space=narrow)
    with pytest.raises(eartune.InputError, match="cannot start from itself"):
        search("wide", space=narrow, start_from="wide")
    with pytest.raises(eartune.InputError, match=r"no study wode.*wide"):
        search("narrow", start_from="wode")

    capsys.readouterr()
    first = search("narrow", space=narrow, start_from="wide", seed=7, trials=1).trials[0]
    # Mixup draws at random, so only the earlier seed gives the same curve.
    assert (first.params, first.curve, first.dev) == (best.params, best.curve, best.dev)
    inside = [
        t for t in earlier.trials if narrow["C"]["low"] <= t.params["C"] <= narrow["C"]["high"]
    ]
    assert f"{len(inside)} of its trials guide" in capsys.readouterr().err
    assert eartune.rerun("narrow/0").same

    resumed = search("narrow", space=narrow, start_from="wide", seed=7).trials
    unbroken = search("unbroken", space=narrow, start_from="wide", seed=7).trials
    assert [trial.params for trial in resumed] == [trial.params for trial in unbroken]


def test_on_other_data_the_best_settings_come_first_and_no_score_carries_over(search, rows, capsys):
    earlier = search("here", trials=4)
    moved = rows.assign(x0=rows.x0 + 1)
    later = search("there", table=moved, start_from="here")
    assert "scores do not carry over, since this study has other data" in capsys.readouterr().err
    assert [trial.params for trial in later.trials] == [t.params for t in earlier.leaders[:3]]


def test_known_trials_steer_the_first_draws():
    strengths = np.logspace(-5, 1, 30)
    known = [svm_trial(n, c, -abs(np.log10(c) + 3)) for n, c in enumerate(strengths)]

    def distance_from_the_peak(start):
        samplers = [Sampler(svm_space(1e-5, 10), seed, [], [], start=start) for seed in range(10)]
        drawn = [sampler.ask().recipe.params["C"] for sampler in samplers]
        return np.abs(np.log10(drawn) + 3).mean()

    assert distance_from_the_peak(WarmStart(known=known)) < 0.5
    assert distance_from_the_peak(WarmStart()) > 1


def test_settings_outside_a_space_are_placed_at_its_nearest_point():
    params = svm_trial(0, 5.0, 0.5).params
    assert place(svm_space(1, 10), params).is_exact
    outside = place(svm_space(0.1, 2.0), params)
    assert (outside.is_exact, outside.searched) == (False, {"C": 2.0})
    listed = Space({"svm": [("table",)], "ridge": [("table",)]}, {"svm": {"C": (1, 4, 9)}})
    assert place(listed, params).searched == {"model": "svm", "svm.C": 4}
