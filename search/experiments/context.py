"""`context`: the cross-validated score against window length, for each scheme of mixup."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    among,
    scores,
    with_domain,
    with_mixup,
)
from eartune.search.experiments.folding import fold_notes, inner_folds, outer_folds, pool, pooled
from eartune.search.report.page import Plot, Table
from eartune.search.study.space import Space

Point = tuple[str, float]
"""A scheme and a window."""


class Context(Experiment):
    takes = ("trials", "folds", "all_speakers", "target", "schemes", "windows")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        self._folds = {
            index: outer_folds(plan, [index], self.options)[0] for index in self.targets()
        }
        for index, folds in self._folds.items():
            name = self.names[index]
            for scheme, partners in self._schemes(index).items():
                others = {partner: pool(plan, partner, self.options) for partner in partners}
                trainings = [
                    inner_folds(plan, {index: fitted} | others, {index: held})
                    for fitted, held in folds
                ]
                for window in sorted(set(self.options.windows)):
                    space = _with_window(with_mixup(plan.space, scheme != "none"), window)
                    for fold, training in enumerate(trainings):
                        facts = {"corpus": name, "scheme": scheme, "window": window}
                        held = {index: folds[fold][1]}
                        yield Cell(facts | {"fold": fold + 1}, space, training, held, name)

    def _schemes(self, index: int) -> dict[str, list[int]]:
        """The other corpora that each scheme mixes in."""
        others = [other for other in range(len(self.names)) if other != index]
        schemes: dict[str, list[int]] = {"none": [], "within": []}
        schemes |= {f"with {self.names[other]}": [other] for other in others}
        if len(others) > 1:
            schemes["all"] = others
        # A corpus's bare name will do for its scheme, and the scored corpus's means `within`.
        meant = {name: f"with {name}" for name in self.names}
        meant[self.names[index]] = "within"
        meant |= {f"with {name}": scheme for name, scheme in meant.items()}
        # With fewer than three corpora, `all` is the same as the last scheme.
        meant |= {"none": "none", "within": "within", "all": list(schemes)[-1]}
        asked = {meant[name] for name in among("scheme", self.options.schemes, list(meant))}
        return {scheme: partners for scheme, partners in schemes.items() if scheme in asked}

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        by_fold: list[Row] = []
        tests: list[Row] = []
        plots: list[Plot] = []
        notes: list[str] = []
        for index, folds in self._folds.items():
            corpus = self.plan.corpora[index]
            cells = [cell for cell in self.cells if index in cell.held]
            curves: list[Row] = []
            by_point: dict[Point, list[float]] = {}
            for first in range(0, len(cells), len(folds)):
                # These are the folds of one scheme at one window.
                point = cells[first : first + len(folds)]
                parts = [evaluation(self.plan, cell, results[cell], index) for cell in point]
                whole = pooled(corpus, folds, parts)
                facts = {key: value for key, value in point[0].facts.items() if key != "fold"}
                curves.append(facts | scores(whole))
                for cell, part in zip(point, parts, strict=True):
                    by_fold.append(cell.facts | scores(part))
                by_point[facts["scheme"], facts["window"]] = [part.score for part in parts]
            rows += curves
            tests += [{"corpus": corpus.name} | test for test in t_tests(by_point)]
            notes += fold_notes(self.plan, index, folds, whole)
            caption = f"{corpus.name}: pooled {self.title} for each scheme, with its 95% interval."
            figure = drawing.context(curves, self.axis)
            plots.append(Plot(f"context-{self.stem(index)}", figure, caption))
        method = (
            "Leave-one-speaker-group-out cross-validation of each corpus, without mixup, with "
            "mixup within it, and with other corpora mixed in. Epochs are chosen on the scored "
            "corpus's own training speakers. The t-tests pair the folds' scores; they are "
            "two-sided and not corrected for their number."
        )
        tables = [Table("t-tests", tests, "Paired t-tests"), Table("folds", by_fold, "Each fold")]
        return Findings(rows, method, plots, [table for table in tables if table.rows], notes)


def _with_window(space: Space, window: float) -> Space:
    return with_domain(space, "window", lambda _: (window,))


def t_tests(by_point: Mapping[Point, Sequence[float]]) -> Iterator[Row]:
    """Between the schemes at each window, and between the windows of each scheme."""
    for (other_scheme, other_window), (scheme, window) in combinations(by_point, 2):
        if scheme == other_scheme or window == other_window:
            gains = np.subtract(by_point[scheme, window], by_point[other_scheme, other_window])
            gains = gains[~np.isnan(gains)]  # A fold of one class has no AUC, for example.
            yield {
                "scheme": scheme,
                "window": window,
                "against_scheme": other_scheme,
                "against_window": other_window,
                "difference": float(gains.mean()) if len(gains) else None,
            } | _paired(gains.tolist())


def _paired(gains: Sequence[float]) -> Row:
    """Where every fold gains the same, there is no spread to judge the gain by."""
    from scipy.stats import ttest_1samp

    if not gains or np.ptp(gains) < 1e-12:
        return {"t": None, "p": None}
    test = ttest_1samp(gains, 0)
    return {"t": float(test.statistic), "p": float(test.pvalue)}
