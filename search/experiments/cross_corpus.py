"""`cross-corpus`: train on one corpus, on all but one, or on all, and score every corpus."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError
from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.conclusions import Predict
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    among,
    can_mix,
    notes_on,
    scores,
    with_mixup,
    without_nan,
)
from eartune.search.experiments.folding import outer_folds, require_test_parts
from eartune.search.report.page import Plot, Table
from eartune.search.study.corpora import Folds
from eartune.search.study.space import Space

SCHEMES = {
    "inverse-loco": "Inverse LOCO: {} after training on one corpus, which is framed.",
    "loco": "LOCO: {} after training on all corpora but one, which is framed.",
    "all": "{} after training on all corpora.",
}


class CrossCorpus(Experiment):
    takes = ("trials", "schemes", "mixup", "all_speakers")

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
        when_unseen = {index: self._adapting(index) for index in indices}
        conclude = Predict(refit=plan.study.refit)
        for scheme in among("scheme", self.options.schemes, list(SCHEMES)):
            for mixup, space in self._spaces().items():
                for train, seen in training_corpora[scheme].items():
                    facts = {"scheme": scheme, "mixup": mixup, "train": train}
                    training = {index: plan.folds[index] for index in seen}
                    adapting = {index: when_unseen[index] for index in indices if index not in seen}
                    held = {index: plan.splits[index].labelled_test for index in indices}
                    for index, folds in adapting.items():
                        held[index] = np.concatenate([scored for _, scored in folds])
                    yield Cell(facts, space, training, held, None, conclude, adapting)

    def _spaces(self) -> dict[bool, Space]:
        """The space without mixup and with it, unless only one is asked for or possible."""
        space = self.plan.space
        mixups = [False, True] if can_mix(space) else [False]
        if self.options.mixup is not None:
            mixups = [self.options.mixup]
        return {mixup: with_mixup(space, mixup) for mixup in mixups}

    def _adapting(self, index: int) -> Folds:
        """For a corpus that is unseen, the rows to adapt to and the rows to score after that."""
        if self.options.all_speakers:
            return outer_folds(self.plan, [index], self.options)[0]
        return [(self.plan.splits[index].train, self.plan.splits[index].labelled_test)]

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        notes: list[str] = []
        for cell in self.cells:
            for index, name in enumerate(self.names):
                scored = evaluation(self.plan, cell, results[cell], index)
                deployed = None
                if index in cell.adapting:
                    deployed = evaluation(self.plan, cell, results[cell], index, "deployed")
                place = {"test": name, "seen": index in cell.training}
                rows.append(cell.facts | place | scores(scored) | self._unseen(deployed, scored))
                notes += notes_on(self.plan, index, scored)
        spaces = self._spaces()
        if True in spaces and (unmixed := self.plan.space.features.keys() - spaces[True].features):
            notes.append(
                f"The cells with mixup leave out {', '.join(sorted(unmixed))}, which has none."
            )
        tables = [Table("means", self._means(rows, list(scored.scores)), "Means")]
        return Findings(rows, self._method(), self._plots(rows), tables, list(dict.fromkeys(notes)))

    def _unseen(self, deployed: Evaluation | None, adapted: Evaluation) -> Row:
        """The columns that are filled only for a corpus that training left out."""
        name = f"deployed_{self.metric}"
        columns = [name, f"{name}_low", f"{name}_high", f"adapted_{self.metric}"]
        if deployed is None:
            return dict.fromkeys(columns)
        low, high = deployed.score_ci or (None, None)
        figures = [deployed.score, low, high, adapted.score]
        return without_nan(dict(zip(columns, figures, strict=True)))

    def _means(self, rows: Sequence[Row], metrics: Sequence[str]) -> list[Row]:
        columns = [*metrics, f"deployed_{self.metric}", f"adapted_{self.metric}"]
        table = pd.DataFrame(rows).astype(dict.fromkeys(columns, float))
        groups = table.groupby(["scheme", "seen", "mixup"], sort=False)
        means = pd.concat([groups.size().rename("cells"), groups[columns].mean()], axis="columns")
        return list(map(without_nan, means.reset_index().to_dict("records")))

    def _plots(self, rows: Sequence[Row]) -> list[Plot]:
        plots = []
        for scheme, caption in SCHEMES.items():
            adapted = [row for row in rows if row["scheme"] == scheme]
            matrices = {scheme: (adapted, "")}
            if not all(row["seen"] for row in adapted):
                deployed = [
                    row if row["seen"] else row | {self.metric: row[f"deployed_{self.metric}"]}
                    for row in adapted
                ]
                matrices = {
                    scheme: (adapted, " Unseen corpora are adapted to."),
                    f"{scheme}-deployed": (deployed, " Unseen corpora are scored as deployed."),
                }
            for name, (cells, remark) in matrices.items():
                if cells:
                    figure = drawing.matrix(cells, self.axis, frame_seen=scheme == "inverse-loco")
                    plots.append(Plot(name, figure, caption.format(self.title) + remark))
        return plots

    def _method(self) -> str:
        if self.options.all_speakers:
            unseen = (
                "An unseen corpus is scored whole, each group of its speakers after adapting to "
                "the unlabelled examples of its other speakers."
            )
        else:
            unseen = (
                "An unseen corpus is scored on its test part, after adapting to its training part "
                "without the labels."
            )
        return (
            "Each model is chosen on the training corpora's train and dev parts, and scored on "
            f"their test parts. {unseen} It is also scored as deployed, with nothing but the "
            "training corpora's statistics."
        )
