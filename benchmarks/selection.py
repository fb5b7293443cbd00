"""Which way of choosing a study's winner does best on held-out speakers?

Usage: python benchmarks/selection.py MANIFEST [--trials 8]

The corpus's test part is left alone. Its other speakers are dealt into five outer folds; within
each, the same random `svm` and `dnn` trials are judged in several ways, and each way's winner
predicts the fold's held-out speakers.
"""

import argparse
import tempfile
from collections import defaultdict

import numpy as np

import eartune
from eartune.data_io.splits.folds import grouped_folds, hold_out
from eartune.models.member import mean_predictions
from eartune.models.trial import run_trial
from eartune.search.engine.sampling import Sampler
from eartune.search.executors.extraction import finish
from eartune.search.storage.home import Home
from eartune.search.study.features import StudyExtraction, training_set
from eartune.search.study.plan import make_plan

OUTER_FOLDS = 5
INNER_FOLDS = 5
ENSEMBLE = 3


def random_recipes(plan, count):
    """A sampler that is told no results draws at random."""
    sampler = Sampler(plan.space, 0, [], [])
    return [sampler.ask().recipe for _ in range(count)]


def judged(plan, features, folds, held, recipes):
    """Each trial's dev scores, with its probabilities for the held-out speakers."""
    corpus = plan.corpora[0]
    data = plan.search_data([training_set(plan, 0, features, folds)])
    results = []
    for seed, recipe in enumerate(recipes):
        outcome = run_trial(data, recipe, seed)
        members = outcome.trained[corpus.name].members
        results.append(
            (outcome.scores, mean_predictions(members, features.clean.take(held), plan.task))
        )
    return results


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest")
    parser.add_argument("--trials", type=int, default=8)
    args = parser.parse_args()
    study = eartune.Study(task="t", corpora={"c": {"manifest": args.manifest}}, model="svm, dnn")
    with tempfile.TemporaryDirectory() as home:
        plan = make_plan(study, Home.at(home))
    (split,) = plan.splits
    extraction = StudyExtraction(plan)
    (features,) = extraction.by_corpus(finish(extraction))
    recipes = random_recipes(plan, args.trials)
    labels = plan.task.targets(plan.corpora[0])
    truth = []
    guesses = defaultdict(list)
    (outer_folds,) = grouped_folds([split.grouping.take(split.train_and_dev)], OUTER_FOLDS)
    for rest, held in outer_folds:
        truth.append(labels[held])
        pool = [split.grouping.take(rest)]
        for way, folds in {
            "split": hold_out(pool),
            "folds": grouped_folds(pool, INNER_FOLDS)[0],
        }.items():
            results = judged(plan, features, folds, held, recipes)
            for score in ("best_epoch", "dev"):
                order = sorted(results, key=lambda result: -getattr(result[0], score))
                guesses[f"{way}, top trial by {score}"].append(order[0][1])
            top = [guess for _, guess in order[:ENSEMBLE]]
            guesses[f"{way}, mean of top {ENSEMBLE}"].append(np.mean(top, axis=0))
            for index, (recipe, (_, guess)) in enumerate(zip(recipes, results, strict=True)):
                guesses[f"{way}, any {recipe.model}#{index}"].append(guess)
    uars = defaultdict(list)
    for way, parts in guesses.items():
        uar = plan.task.score("uar", np.concatenate(truth), np.vstack(parts))
        uars[way.partition("#")[0]].append(uar)
    for way, values in sorted(uars.items()):
        print(f"{way:40} UAR {np.mean(values):.3f}")


if __name__ == "__main__":
    main()
