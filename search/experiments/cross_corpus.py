"""`cross-corpus`: train on one corpus, on all but one, or on all, and score every corpus."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError
from eartune.data_io.splits.folds import given_fold_count, grouped_folds, most_folds
from eartune.search.engine.general import GENERAL, corpora_share_speakers
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import UNSEEN_PARTS, Cell, CellResult, Results, evaluation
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
from eartune.search.experiments.folding import require_test_parts
from eartune.search.experiments.generalising import Generalise
from eartune.search.report.page import Plot, Table
from eartune.search.study.corpora import Folds
from eartune.search.study.space import Space

ADAPTATION_FOLDS = 5
PAPER_SCHEMES = ["inverse-loco", "loco", "all"]
CAPTIONS = {
    "inverse-loco": "Inverse LOCO: {} after training on one corpus, which is framed.",
    "loco": "LOCO: {} after training on all corpora but one, which is framed.",
    "all": "{} after training on all corpora.",
    GENERAL: "{} of the general model of all corpora but one, on that one.",
}


class CrossCorpus(Experiment):
    takes = ("trials", "schemes", "mixup", "all_speakers")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        if len(self.names) < 2:
            raise InputError("cross-corpus needs at least two corpora in the study")
        indices = list(range(len(self.names)))
        require_test_parts(plan, indices)
        all_but_one = {
            f"all but {name}": [other for other in indices if other != index]
            for index, name in enumerate(self.names)
        }
        training_corpora = {
            "inverse-loco": {name: [index] for index, name in enumerate(self.names)},
            "loco": all_but_one,
            "all": {"all": indices},
            GENERAL: all_but_one,
        }
        when_unseen = {index: self._adapting(index) for index in indices}
        for scheme in among("scheme", self.options.schemes or PAPER_SCHEMES, list(CAPTIONS)):
            for mixup, space in self._spaces().items():
                conclude = (
                    self._generalise(space) if scheme == GENERAL else Predict(plan.study.refit)
                )
                for train, seen in training_corpora[scheme].items():
                    facts = {"scheme": scheme, "mixup": mixup, "train": train}
                    training = {index: plan.folds[index] for index in seen}
                    adapting = {index: when_unseen[index] for index in indices if index not in seen}
                    held = {}
                    for index in indices:
                        if index in adapting:
                            held[index] = np.concatenate([rows for _, rows in adapting[index]])
                        elif scheme != GENERAL:
                            held[index] = plan.splits[index].labelled_test
                    yield Cell(facts, space, training, held, None, conclude, adapting)

    def _spaces(self) -> dict[bool, Space]:
        """The space without mixup and with it, unless only one is asked for or possible."""
        space = self.plan.space
        mixups = [False, True] if can_mix(space) else [False]
        if self.options.mixup is not None:
            mixups = [self.options.mixup]
        return {mixup: with_mixup(space, mixup) for mixup in mixups}

    def _generalise(self, space: Space) -> Generalise:
        plan = self.plan
        if len(self.names) < 3:
            raise InputError(
                "the scheme general needs three corpora: one to score, and two to choose a model by"
            )
        most = plan.study.ensemble_size(len(space.features), plan.fold_count)
        return Generalise(most, corpora_share_speakers(plan))

    def _adapting(self, index: int) -> Folds:
        """For a corpus that is unseen, the rows to adapt to and the rows to score after that."""
        split = self.plan.splits[index]
        if not self.options.all_speakers:
            return [(split.train, split.labelled_test)]
        speakers = [split.grouping.take(split.labelled)]
        count = given_fold_count(speakers) or most_folds(speakers, ADAPTATION_FOLDS)
        return grouped_folds(speakers, count)[0]

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        notes: list[str] = []
        for cell in self.cells:
            for index in cell.held:
                scored = evaluation(self.plan, cell, results[cell], index)
                place = {"test": self.names[index], "seen": index in cell.training}
                unseen = self._unseen_scores(cell, results[cell], index)
                rows.append(cell.facts | place | scores(scored) | unseen)
                notes += notes_on(self.plan, index, scored)
        spaces = self._spaces()
        if True in spaces and (unmixed := self.plan.space.features.keys() - spaces[True].features):
            families = ", ".join(sorted(unmixed))
            notes.append(f"The cells with mixup leave out {families}, which has none.")
        tables = [Table("means", self._means(rows, list(scored.scores)), "Means")]
        return Findings(rows, self._method(), self._plots(rows), tables, list(dict.fromkeys(notes)))

    def _unseen_scores(self, cell: Cell, result: CellResult, index: int) -> Row:
        """The columns that are filled only for a corpus that training left out."""
        row: Row = {}
        for part in UNSEEN_PARTS:
            score = interval = None
            if index in cell.adapting:
                scored = evaluation(self.plan, cell, result, index, part)
                score = scored.score
                interval = scored.score_ci
            name = f"{part}_{self.metric}"
            row[name] = score
            row[f"{name}_low"], row[f"{name}_high"] = interval or (None, None)
        return without_nan(row)

    def _means(self, rows: Sequence[Row], metrics: Sequence[str]) -> list[Row]:
        columns = [*metrics, *(f"{part}_{self.metric}" for part in UNSEEN_PARTS)]
        table = pd.DataFrame(rows).astype(dict.fromkeys(columns, float))
        groups = table.groupby(["scheme", "seen", "mixup"], sort=False)
        means = pd.concat([groups.size().rename("cells"), groups[columns].mean()], axis="columns")
        return list(map(without_nan, means.reset_index().to_dict("records")))

    def _plots(self, rows: Sequence[Row]) -> list[Plot]:
        """Each scheme's matrix, and the same with its unseen corpora as deployed and as adapted."""
        plots = []
        for scheme in dict.fromkeys(row["scheme"] for row in rows):
            cells = [row for row in rows if row["scheme"] == scheme]
            caption = CAPTIONS[scheme].format(self.title)
            matrices = [(scheme, cells, caption)]
            for part in () if scheme == "all" else UNSEEN_PARTS:
                changed = [
                    row if row["seen"] else row | {self.metric: row[f"{part}_{self.metric}"]}
                    for row in cells
                ]
                remark = f"{caption} Unseen corpora are scored as {part}."
                matrices.append((f"{scheme}-{part}", changed, remark))
            for name, shown, text in matrices:
                figure = drawing.matrix(shown, self.axis, frame_seen=scheme == "inverse-loco")
                plots.append(Plot(name, figure, text))
        return plots

    def _method(self) -> str:
        if self.options.all_speakers:
            unseen = (
                "An unseen corpus is scored whole, each group of its speakers after normalising on "
                "the examples of its other speakers, without their labels."
            )
        else:
            unseen = (
                "An unseen corpus is scored on its test part, after normalising on its training "
                "part without the labels."
            )
        return (
            "Each model is chosen on the training corpora's train and dev parts, and scored on "
            f"their test parts. {unseen} It is also scored as deployed, with nothing but the "
            "training corpora's statistics, and as adapted to the same unlabelled examples."
        )
