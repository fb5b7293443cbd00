"""How often the 95% intervals hold the true value on simulated test sets.

    python -m benchmarks.interval_coverage [REPETITIONS] [TABLE]...

Run it from the repository's root, since it shares its designs with the tests. Each row is one shape
of test set, and a cell gives the least coverage over several kinds of model. For classes, it also
gives the median width, as a multiple of the range that holds 95% of the estimates themselves.
The tables are classes, accuracy, two-classes, labels and numbers.
"""

import sys
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tests.support.designs import RIVAL, SHAPES, SKILLS, coverage
from tests.support.detector_designs import (
    DETECTORS,
    LABEL_SHAPES,
    detector_coverage,
    label_coverage,
)
from tests.support.rating_designs import RATING_SHAPES, REGRESSORS, rating_coverage

Rows = Iterator[tuple[str, Mapping[str, str]]]


def classes(repetitions: int) -> Rows:
    for shape, counts in SHAPES.items():
        cells = {}
        for metric in "uar", "macro_f1":
            for title, rival in (metric, None), (f"{metric} difference", RIVAL):
                results = [
                    coverage(counts, skill, metric, rival=rival, repetitions=repetitions)
                    for skill in SKILLS.values()
                ]
                least = min(result.share for result in results)
                width = np.median([result.width for result in results])
                cells[title] = f"{least:.3f}, {width:.1f}"
        yield shape, cells


def accuracy(repetitions: int) -> Rows:
    for shape, counts in SHAPES.items():
        results = [
            coverage(counts, skill, "accuracy", repetitions=repetitions)
            for skill in SKILLS.values()
        ]
        yield shape, _least([{"accuracy": result.share} for result in results])


def two_classes(repetitions: int) -> Rows:
    for shape, counts in SHAPES.items():
        if counts.shape[1] == 2:
            models = DETECTORS.values()
            shares = [detector_coverage(counts, model, repetitions=repetitions) for model in models]
            yield shape, _least(shares)


def labels(repetitions: int) -> Rows:
    for name, shape in LABEL_SHAPES.items():
        models = DETECTORS.values()
        yield (
            name,
            _least([label_coverage(shape, model, repetitions=repetitions) for model in models]),
        )


def numbers(repetitions: int) -> Rows:
    shapes = {name: (sizes, 1) for name, sizes in RATING_SHAPES.items()}
    shapes["12 speakers, the mean of 3 targets"] = RATING_SHAPES["12 speakers"], 3
    for name, (sizes, targets) in shapes.items():
        shares = [
            rating_coverage(sizes, model, targets=targets, repetitions=repetitions)
            for model in REGRESSORS.values()
        ]
        yield name, _least(shares)


def _least(shares: list[dict[str, float]]) -> dict[str, str]:
    return {str(name): f"{least:.3f}" for name, least in pd.DataFrame(shares).min().items()}


TABLES = {
    "classes": classes,
    "accuracy": accuracy,
    "two-classes": two_classes,
    "labels": labels,
    "numbers": numbers,
}


def main(repetitions: str = "5000", *names: str) -> None:
    for name in names or TABLES:
        for number, (shape, cells) in enumerate(TABLES[name](int(repetitions))):
            if not number:
                print(f"\n| {name} |", " | ".join(cells), "|")
                print("|---" * (len(cells) + 1) + "|")
            print(f"| {shape} |", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
