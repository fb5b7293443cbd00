"""A ten-fold elimination curve from 6373 features, beside scikit-learn's RFECV.

    python benchmarks/elimination.py data/emodb/manifest.csv

Both get the same z-scored ComParE functionals, speaker folds, linear SVM (one against the rest)
and steps, on one thread. Both end by eliminating on all the examples. Extraction is not timed.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sklearn.feature_selection import RFECV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from eartune import Study
from eartune.data_io.splits.folds import grouped_folds
from eartune.features.preprocessing import Preprocessor
from eartune.models.elimination import eliminate, ranking
from eartune.models.scores import score
from eartune.models.svm_solvers import Objective
from eartune.search.executors.extraction import features_of
from eartune.search.storage.home import Home
from eartune.search.study.plan import make_plan


@contextmanager
def timed(name: str, seconds: dict[str, float]) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    with threadpool_limits(1):
        yield
    seconds[name] = time.process_time() - cpu
    print(f"{name}: {seconds[name]:.1f} s CPU, {time.perf_counter() - wall:.1f} s wall", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--step", type=int, default=700, help="features dropped at a time")
    parser.add_argument("--cost", type=float, default=0.001, help="the SVM's C")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as home:
        study = Study(task="benchmark", corpora={"corpus": {"manifest": args.manifest}})
        plan = make_plan(study, Home.at(home))
    corpus, (features,) = plan.corpora[0], features_of(plan.corpora, plan.frontend)
    encoder = Preprocessor(("compare",)).normalised_on(
        features, plan.frontend, {"scaling": "z", "clip": 5}
    )
    vectors = encoder.vectors(features).dense()
    labels = np.searchsorted(plan.classes, corpus.examples["label"])
    (folds,) = grouped_folds([plan.splits[0].grouping], 10)
    sizes = [*range(vectors.shape[1], 1, -args.step), 1]
    ideal = np.eye(len(plan.classes), dtype=np.float32)[labels]
    print(f"{len(vectors)} examples, {len(sizes)} sizes from {sizes[0]} features")

    seconds: dict[str, float] = {}
    with timed("Eartune", seconds):
        curves, orders = [], []
        for train, held in folds:
            stages = list(
                eliminate(vectors[train], Objective(ideal[train], args.cost, "hinge"), sizes)
            )
            curves.append([score("uar", labels[held], at.decide(vectors[held])) for at in stages])
            orders.append(ranking([stage.columns for stage in stages]))
        stages = list(eliminate(vectors, Objective(ideal, args.cost, "hinge"), sizes))
        final = ranking([stage.columns for stage in stages])
    with timed("RFECV", seconds):
        theirs = RFECV(
            OneVsRestClassifier(SVC(kernel="linear", C=args.cost)),
            step=args.step,
            cv=folds,
            scoring=lambda model, held, truth: score("uar", truth, model.decision_function(held)),
            importance_getter=lambda model: np.vstack([svm.coef_ for svm in model.estimators_]),
        ).fit(vectors, labels)

    def ranks(order: np.ndarray) -> np.ndarray:
        """As RFE numbers them: 1 for the last feature, and one more for each earlier step."""
        return 1 + np.searchsorted(sizes[::-1], np.argsort(order), side="right")

    results = theirs.cv_results_
    differing = [
        (ranks(order) != results[f"split{at}_ranking"][0]).sum() for at, order in enumerate(orders)
    ]
    kept = np.flatnonzero(theirs.support_)
    print(f"speed-up: {seconds['RFECV'] / seconds['Eartune']:.1f}x by CPU time")
    print(f"features ranked differently, by fold: {np.array(differing).tolist()}")
    print(f"the same final set of {len(kept)}: {set(kept) == set(final[: len(kept)])}")
    for size, *uars in zip(
        sizes, np.mean(curves, 0), results["mean_test_score"][::-1], strict=True
    ):
        print(f"{size:5} features: mean UAR {uars[0]:.4f}, and {uars[1]:.4f} by RFECV")


if __name__ == "__main__":
    main()
