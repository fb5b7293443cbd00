"""How often the 95% intervals hold the true value on simulated test sets, and how wide they are.

    python -m benchmarks.interval_coverage [REPETITIONS]

Run it from the repository's root, since it shares its designs with the tests. Each row is one shape
of test set. A cell gives the least coverage over eight kinds of model, and then the median width,
as a multiple of the range that holds 95% of the estimates themselves.
"""

import sys

import numpy as np

from tests.support.designs import RIVAL, SHAPES, SKILLS, coverage

COLUMNS = {
    "UAR": ("uar", None),
    "macro-F1": ("macro_f1", None),
    "difference in UAR": ("uar", RIVAL),
    "difference in macro-F1": ("macro_f1", RIVAL),
}


def main(repetitions: int = 5000) -> None:
    print("| design |", " | ".join(COLUMNS), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for shape, counts in SHAPES.items():
        cells = []
        for metric, rival in COLUMNS.values():
            results = [
                coverage(counts, skill, metric, rival=rival, repetitions=repetitions)
                for skill in SKILLS.values()
            ]
            least = min(result.share for result in results)
            width = np.median([result.width for result in results])
            cells.append(f"{least:.3f}, {width:.1f}")
        print(f"| {shape} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
