"""`cross-validate`: the study's whole search, nested in leave-one-speaker-group-out folds."""

from collections.abc import Iterator

from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.conclusions import Predict
from eartune.search.experiments.experiment import Experiment, Findings, Row, scores
from eartune.search.experiments.folding import (
    fold_notes,
    inner_folds,
    outer_folds,
    pool,
    pooled,
)
from eartune.search.report import figures
from eartune.search.report.page import Plot, Table


class CrossValidation(Experiment):
    takes = ("trials", "folds", "all_speakers", "target")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        targets = self.targets()
        self._folds = dict(zip(targets, outer_folds(plan, targets, self.options), strict=True))
        everything = {index: pool(plan, index, self.options) for index in range(len(self.names))}
        target = self.names[targets[0]] if len(targets) == 1 else None
        for fold in range(len(self._folds[targets[0]])):
            fitted = {index: folds[fold][0] for index, folds in self._folds.items()}
            held = {index: folds[fold][1] for index, folds in self._folds.items()}
            training = inner_folds(plan, everything | fitted, held)
            yield Cell({"fold": fold + 1}, plan.space, training, held, target, Predict(refit=True))

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        by_fold: list[Row] = []
        by_class: list[Row] = []
        plots: list[Plot] = []
        notes: list[str] = []
        for index, folds in self._folds.items():
            corpus = self.plan.corpora[index]
            place = {"corpus": corpus.name}
            parts = [evaluation(self.plan, cell, results[cell], index) for cell in self.cells]
            whole = pooled(corpus, folds, parts)
            rows.append(place | {"folds": len(folds), "speakers": whole.speakers} | scores(whole))
            for number, part in enumerate(parts, 1):
                absent = [label for label, row in part.classes.items() if not row["support"]]
                speakers = sorted(set(part.corpus.examples["group"]))
                about = {"absent_classes": ", ".join(absent), "held_out": ", ".join(speakers)}
                by_fold.append(place | {"fold": number} | scores(part) | about)
            by_class += [place | {"class": label} | row for label, row in whole.classes.items()]
            notes += fold_notes(self.plan, index, folds, whole)
            caption = f"{corpus.name}: the pooled predictions, in shares of each true class."
            plots.append(Plot(f"confusion-{self.stem(index)}", figures.confusion(whole), caption))
        caption = "Each fold's UAR (dots), and the pooled UAR with its 95% interval."
        plots.insert(0, Plot("uar", drawing.folds(rows, by_fold), caption))
        among = "all speakers" if self.options.all_speakers else "train and dev, without test"
        method = (
            f"Leave-one-speaker-group-out cross-validation of {among}, scored on the pooled "
            "predictions. Each fold chose its hyperparameters, epochs and scalers on its own "
            "training speakers."
        )
        tables = [Table("folds", by_fold, "Each fold"), Table("classes", by_class, "Each class")]
        return Findings(rows, method, plots, tables, notes)
