"""`select-features`: elimination curves, each corpus's best set, and what the sets share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from eartune.data_io.errors import InputError
from eartune.features.sets import FROM_WORDS
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.eliminating import Eliminate
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    scores,
    with_domain,
    with_mixup,
)
from eartune.search.experiments.folding import fold_notes, inner_folds, outer_folds, pool, pooled
from eartune.search.report.page import Plot, Table
from eartune.search.study.space import Space

MOST_PAIRED = 5
"""With more corpora, pairs are counted but get no file each."""


class Selection(Experiment):
    takes = ("trials", "folds", "target", "step", "tolerance")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        space = self._linear_svm()
        conclude = Eliminate(self.options.step)
        self._folds = {
            index: outer_folds(plan, [index], self.options)[0] for index in self.targets()
        }
        for index, folds in self._folds.items():
            corpus = {"corpus": self.names[index]}
            for number, (fitted, held_rows) in enumerate(folds, 1):
                held = {index: held_rows}
                training = inner_folds(plan, {index: fitted}, held)
                yield Cell(corpus | {"fold": number}, space, training, held, None, conclude)
            training = inner_folds(plan, {index: pool(plan, index, self.options)})
            yield Cell(corpus | {"fold": "all"}, space, training, {}, None, conclude)

    def _linear_svm(self) -> Space:
        space = self.plan.space
        if "svm" not in space.features:
            raise InputError(
                "select-features ranks by a linear SVM: add svm to the study's `model`"
            )
        sets, *others = space.features["svm"]
        if others or set(sets) & set(FROM_WORDS):
            raise InputError(
                "select-features needs one choice of numeric `features`, such as compare or table"
            )
        if "linear" not in space.domains("svm")["kernel"]:  # type: ignore[operator]
            raise InputError("select-features ranks by weights, so it needs `kernel: linear`")
        space = replace(space, features={"svm": [sets]}, stated={"svm": space.stated["svm"]})
        space = with_domain(space, "kernel", lambda _: ("linear",))
        return with_mixup(with_domain(space, "loss", lambda _: ("hinge",)), False)

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        best: list[Row] = []
        notes: list[str] = []
        kept: dict[int, list[str]] = {}
        for index, folds in self._folds.items():
            corpus = self.plan.corpora[index]
            *cells, final = (cell for cell in self.cells if index in cell.training)
            parts = [evaluation(self.plan, cell, results[cell], index) for cell in cells]
            whole = pooled(corpus, folds, parts)
            sizes = results[final].arrays["sizes"].tolist()
            curves = np.concatenate([results[cell].arrays["curve"] for cell in cells], axis=1)
            curve = [
                {"corpus": corpus.name, "features": size}
                | scores(replace(whole, predictions=predicted))
                for size, predicted in zip(sizes, curves, strict=True)
            ]
            merit = self.plan.task.metrics[self.metric].merit
            merits = [merit(score) for score in self.axis.values(curve)]
            chosen = curve[before_lasting_loss(merits, self.options.tolerance)]
            ranked = results[final].arrays["ranking"][: chosen["features"]]
            kept[index] = list(dict.fromkeys(ranked.tolist()))
            rows += curve
            with_all = {f"{self.metric}_with_all": curve[0][self.metric]}
            best.append(chosen | with_all | {"file": self._file([index])})
            notes += fold_notes(self.plan, index, folds, whole)
        method = (
            "Recursive elimination by linear-SVM weight inside each leave-one-speaker-group-out "
            "fold of train and dev. A corpus keeps the fewest features that score within "
            f"{self.options.tolerance:g} of its curve's peak, ranked on all of train and dev. That "
            "point is chosen on the curve, so its score is a little high: test the set in a study."
        )
        caption = f"Pooled {self.title}, with its 95% interval, as features are dropped."
        plots = [Plot("elimination", drawing.elimination(rows, best, self.axis), caption)]
        tables = [Table("best", best, "Each corpus's best set"), *self._sets(kept)]
        return Findings(rows, method, plots, tables, notes)

    def _sets(self, kept: Mapping[int, list[str]]) -> Iterator[Table]:
        groups: list[tuple[int, ...]] = list(combinations(kept, 2))
        if len(kept) > 2:
            groups.append(tuple(kept))
        counts, files = [], []
        for group in [*((index,) for index in kept), *groups]:
            common = set.intersection(*(set(kept[index]) for index in group))
            names = [{"feature": name} for name in kept[group[0]] if name in common]
            corpora = " & ".join(self.names[index] for index in group)
            filed = len(group) != 2 or len(kept) <= MOST_PAIRED
            if len(group) > 1:
                file = self._file(group) if filed else ""
                counts.append({"corpora": corpora, "features": len(names), "file": file})
            if filed:
                stem = self._file(group).removesuffix(".csv")
                files.append(Table(stem, names, f"The features of {corpora}", columns=["feature"]))
        if counts:
            yield Table("intersections", counts, "Features that the sets share")
        yield from files

    def _file(self, group: Sequence[int]) -> str:
        if len(group) == len(self._folds) > 1:
            return "shared.csv"
        return f"features-{'+'.join(map(self.stem, group))}.csv"


def before_lasting_loss(curve: Sequence[float], tolerance: float) -> int:
    """The last point within `tolerance` of the peak: a dip that recovers is no lasting loss.

    >>> before_lasting_loss([0.80, 0.82, 0.75, 0.815, 0.79, 0.60], 0.01)
    3
    """
    least = np.nanmax(curve) - tolerance
    return max((place for place, score in enumerate(curve) if score >= least), default=0)
