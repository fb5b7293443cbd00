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
    Table,
    among,
    notes_on,
    scores,
    with_mixup,
)
from eartune.search.report.page import Plot

SCHEMES = {
    "inverse-loco": "Inverse LOCO: test UAR after training on one corpus, which is framed.",
    "loco": "LOCO: test UAR after training on all corpora but one, which is framed.",
    "all": "Test UAR after training on all corpora.",
}


class CrossCorpus(Experiment):
    takes = ("trials", "schemes", "mixup")

    def lay_out(self) -> Iterator[Cell]:
        plan, names, mixup = self.plan, self.names, self.options.mixup
        if len(names) < 2:
            raise InputError("cross-corpus needs at least two corpora in the study")
        every = range(len(names))
        grid = {
            "inverse-loco": {names[one]: [one] for one in every},
            "loco": {f"all but {names[one]}": [at for at in every if at != one] for one in every},
            "all": {"all": list(every)},
        }
        tests = {index: plan.splits[index].test for index in every}
        for scheme in among("scheme", self.options.schemes, list(SCHEMES)):
            for mixes in (False, True) if mixup is None else (mixup,):
                space = with_mixup(plan.space, mixes)
                for train, indices in grid[scheme].items():
                    training = {index: plan.folds[index] for index in indices}
                    yield Cell(
                        {"scheme": scheme, "mixup": mixes, "train": train}, space, training, tests
                    )

    def findings(self, results: Results) -> Findings:
        rows, notes = list[Row](), list[str]()
        for cell in self.cells:
            for index, name in enumerate(self.names):
                scored = evaluation(self.plan, cell, results[cell], index)
                place = {"test": name, "seen": index in cell.training}
                rows.append(cell.facts | place | scores(scored))
                if cell is self.cells[0]:
                    notes += notes_on(self.plan, index, scored)
        plots = [
            Plot(scheme, drawing.matrix(own, frame_seen=scheme == "inverse-loco"), caption)
            for scheme, caption in SCHEMES.items()
            if (own := [row for row in rows if row["scheme"] == scheme])
        ]
        method = (
            "Each model is chosen on the training corpora's train and dev parts, and scored on "
            "every corpus's test part. An unseen corpus is normalised on its own training part, "
            "without its labels."
        )
        return Findings(rows, method, plots, [Table("means", "Means", _means(rows))], notes)


def _means(rows: list[Row]) -> list[Row]:
    alike: dict[tuple[str, bool, bool], list[Row]] = {}
    for row in rows:
        alike.setdefault((row["scheme"], row["seen"], row["mixup"]), []).append(row)
    return [
        {"scheme": scheme, "seen": seen, "mixup": mixup, "cells": len(own)}
        | {metric: fmean(row[metric] for row in own) for metric in ("uar", "macro_f1")}
        for (scheme, seen, mixup), own in alike.items()
    ]
