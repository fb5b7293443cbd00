"""How many clips `adapt` needs, and what a skewed class mix costs.

Usage: python benchmarks/adaptation.py STUDY UNSEEN [DRAWS]

A `ridge` model is trained on the study's other corpora. In each draw, half of the unseen corpus's
speakers give the unlabelled clips, and the other half are scored. The table has the mean UAR as
deployed, after plain normalisation and after `adapt`, and in how many draws the check of
the examples' variety warns or refuses.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from eartune.data_io.corpus import Indices
from eartune.models.adaptation import (
    Variety,
    adapted_members,
    is_lopsided,
    normalised_members,
    prediction_spread,
)
from eartune.models.generalisation import Entry, train_general, usual_outputs
from eartune.models.member import Member, mean_predictions
from eartune.models.recipe import Recipe
from eartune.models.search_data import SearchData
from eartune.models.trial import run_trial
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction, training_sets
from eartune.search.study.plan import make_plan

SIZES = (10, 20, 50, 100, 200)
SKEWS = (0.4, 0.6, 0.8, 1.0)
SKEWED_SIZE = 50
rng = np.random.default_rng(0)
Choose = Callable[[Indices, Indices, Indices], Indices]


def some(count: int, rows: Indices, labels: Indices, speakers: Indices) -> Indices:
    return rng.permutation(rows)[:count]


def one_speaker(rows: Indices, labels: Indices, speakers: Indices) -> Indices:
    return rows[speakers[rows] == rng.choice(speakers[rows])]


def skewed(share: float, rows: Indices, labels: Indices, speakers: Indices) -> Indices:
    """Where the class has too few clips, some are taken twice."""
    is_common = labels[rows] == rng.choice(np.unique(labels))
    count = round(share * SKEWED_SIZE)
    common = np.resize(rng.permutation(rows[is_common]), count)
    return np.concatenate([common, rng.permutation(rows[~is_common])[: SKEWED_SIZE - count]])


def trained(data: SearchData, recipe: Recipe) -> tuple[list[Member], float]:
    """The members, and the spread of their predictions that a stored model counts as usual."""
    if len(data.corpora) == 1:
        (model,) = run_trial(data, recipe, 0).trained.values()
        return list(model.members), prediction_spread(data.task, model.predictions)
    entries = [Entry(recipe, 0)]
    if "pooling" in recipe.params:
        entries.append(Entry(recipe._replace(params=recipe.params | {"pooling": "mean"}), 0))
    general = train_general(data, entries, most=1, share_speakers=False)
    assert general is not None
    return general.members, general.spread


def main(study: Path, unseen: str, draws: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        plan = make_plan(study, Home.at(home))
    extraction = StudyExtraction(plan)
    extracted = extraction.by_corpus(extraction.finish())
    data = plan.search_data([one for one in training_sets(plan, extracted) if one.name != unseen])
    recipe = plan.space.recipe(lambda name, domain: domain[0])
    members, usual_spread = trained(data, recipe)

    index = list(plan.study.corpora).index(unseen)
    features = extracted[index].clean
    labels = plan.task.targets(plan.corpora[index])
    speakers = np.unique(plan.corpora[index].examples["group"], return_inverse=True)[1]
    settings: dict[str, Choose] = {f"{count} clips": partial(some, count) for count in SIZES}
    settings["one speaker"] = one_speaker
    settings |= {f"{share:.0%} of one class": partial(skewed, share) for share in SKEWS}
    task = plan.task
    usual = usual_outputs(data)
    print("unlabelled | deployed | plain | adapt | warned | refused")
    for title, choose in settings.items():
        scores = []
        checks = []
        for draw in range(draws):
            # Every line is scored on the same halves.
            places = np.random.default_rng(draw).permutation(speakers.max() + 1)
            is_scored = places[speakers] % 2 > 0
            unlabelled = features.take(choose(np.flatnonzero(~is_scored), labels, speakers))
            plain = normalised_members(members, unlabelled, plan.frontend, task)
            adapted = adapted_members(members, unlabelled, plan.frontend, task, usual)
            scored = features.take(np.flatnonzero(is_scored))
            by_model = [mean_predictions(one, scored, task) for one in (members, plain, adapted)]
            scores.append([task.score("uar", labels[is_scored], one) for one in by_model])
            before, after = (mean_predictions(one, unlabelled, task) for one in (members, adapted))
            spread = prediction_spread(task, after) / usual_spread
            checks.append(Variety(spread, is_lopsided(task, before, usual)))
        means = " | ".join(f"{score:.3f}" for score in np.mean(scores, axis=0))
        refused = [check for check in checks if check.is_too_small]
        warned = [check for check in checks if check.is_doubtful and not check.is_too_small]
        print(f"{title} | {means} | {len(warned)} | {len(refused)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 10)
