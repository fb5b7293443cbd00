"""`cross-corpus`: train on one corpus, on all but one, or on all, and score every test part."""

from collections.abc import Iterator
from statistics import fmean

from eartune.data_io.errors import InputError
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    among,
    notes_on,
    scores,
    with_mixup,
)
from eartune.search.experiments.folding import require_test_parts
from eartune.search.report.page import Plot, Table

SCHEMES = {
    "inverse-loco": "Inverse LOCO: test UAR after training on one corpus, which is framed.",
    "loco": "LOCO: test UAR after training on all corpora but one, which is framed.",
    "all": "Test UAR after training on all corpora.",
}


class CrossCorpus(Experiment):
    takes = ("trials", "schemes", "mixup")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        if len(self.names) < 2:
            raise InputError("cross-corpus needs at least two corpora in the study")
        indices = list(range(len(self.names)))
        require_test_parts(plan, indices)
        training_corpora = {
            "inverse-loco": {name: [index] for index, name in enumerate(self.names)},
            "loco": {
                f"all but {name}": [other for other in indices if other != index]
                for index, name in enumerate(self.names)
            },
            "all": {"all": indices},
        }
        tests = {index: plan.splits[index].test for index in indices}
        mixups = (False, True) if self.options.mixup is None else (self.options.mixup,)
        for scheme in among("scheme", self.options.schemes, list(SCHEMES)):
            for mixup in mixups:
                space = with_mixup(plan.space, mixup)
                for train, seen in training_corpora[scheme].items():
                    facts = {"scheme": scheme, "mixup": mixup, "train": train}
                    yield Cell(facts, space, {index: plan.folds[index] for index in seen}, tests)

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        notes: list[str] = []
        for cell in self.cells:
            for index, name in enumerate(self.names):
                scored = evaluation(self.plan, cell, results[cell], index)
                place = {"test": name, "seen": index in cell.training}
                rows.append(cell.facts | place | scores(scored))
                if cell is self.cells[0]:
                    notes += notes_on(self.plan, index, scored)
        plots = []
        for scheme, caption in SCHEMES.items():
            if rows_of_scheme := [row for row in rows if row["scheme"] == scheme]:
                figure = drawing.matrix(rows_of_scheme, frame_seen=scheme == "inverse-loco")
                plots.append(Plot(scheme, figure, caption))
        method = (
            "Each model is chosen on the training corpora's train and dev parts, and scored on "
            "every corpus's test part. An unseen corpus is normalised on its own training part, "
            "without its labels."
        )
        return Findings(rows, method, plots, [Table("means", _means(rows), "Means")], notes)


def _means(rows: list[Row]) -> list[Row]:
    alike: dict[tuple[str, bool, bool], list[Row]] = {}
    for row in rows:
        alike.setdefault((row["scheme"], row["seen"], row["mixup"]), []).append(row)
    return [
        {"scheme": scheme, "seen": seen, "mixup": mixup, "cells": len(group)}
        | {metric: fmean(row[metric] for row in group) for metric in ("uar", "macro_f1")}
        for (scheme, seen, mixup), group in alike.items()
    ]
