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
import optuna

import eartune
from eartune.data_io.splits.parts import grouped_folds, hold_out
from eartune.models.classifier import mean_probabilities
from eartune.models.evaluation.scores import score
from eartune.models.trial import run_trial
from eartune.search.executors.extraction import features_of
from eartune.search.storage.home import Home
from eartune.search.study.plan import make_plan

OUTER_FOLDS, INNER_FOLDS, ENSEMBLE = 5, 5, 3


def recipes(plan, count):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return [plan.space.suggest(study.ask()) for _ in range(count)]


def judged(plan, features, folds, held, recipes):
    """Each trial's outcome, with its probabilities for the held-out speakers."""
    corpus = plan.corpora[0]
    problem = plan.problem([plan.material(corpus, features, folds)])
    outcomes = [run_trial(problem, recipe, seed) for seed, recipe in enumerate(recipes)]
    return [
        (own, mean_probabilities(own.members[corpus.name], features.take(held))) for own in outcomes
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("manifest")
    parser.add_argument("--trials", type=int, default=8)
    args = parser.parse_args()
    study = eartune.Study(task="t", corpora={"c": {"manifest": args.manifest}}, model="svm, dnn")
    with tempfile.TemporaryDirectory() as home:
        plan = make_plan(study, Home.at(home))
    (corpus,), (split,) = plan.corpora, plan.splits
    (features,) = features_of(plan.corpora, plan.frontend)
    trials = recipes(plan, args.trials)
    labels = np.searchsorted(plan.classes, corpus.examples["label"])
    truth, guesses = [], defaultdict(list)
    for rest, held in grouped_folds(corpus, np.r_[split.train, split.dev], OUTER_FOLDS):
        truth.append(labels[held])
        one = [hold_out(corpus, rest)]
        for way, folds in {"split": one, "folds": grouped_folds(corpus, rest, INNER_FOLDS)}.items():
            results = judged(plan, features, folds, held, trials)
            for by in ("dev", "fair"):
                order = [p for _, p in sorted(results, key=lambda at: -getattr(at[0], by))]
                guesses[f"{way}, top trial by {by}"].append(order[0])
            guesses[f"{way}, mean of top {ENSEMBLE}"].append(np.mean(order[:ENSEMBLE], 0))
            for index, (recipe, (_, guess)) in enumerate(zip(trials, results, strict=True)):
                guesses[f"{way}, any {recipe.model}#{index}"].append(guess)
    scores = defaultdict(list)
    for way, parts in guesses.items():
        scores[way.partition("#")[0]].append(score("uar", np.concatenate(truth), np.vstack(parts)))
    for way, own in sorted(scores.items()):
        print(f"{way:40} UAR {np.mean(own):.3f}")


if __name__ == "__main__":
    main()
