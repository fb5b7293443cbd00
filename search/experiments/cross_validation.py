"""`cross-validate`: the study's whole search, nested in leave-one-speaker-group-out folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from eartune.data_io.errors import InputError
from eartune.models.evaluation.results import Evaluation
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.conclusions import Predict
from eartune.search.experiments.details import absent_classes, detail_plots, detail_rows
from eartune.search.experiments.experiment import Experiment, Findings, Row, scores, without_nan
from eartune.search.experiments.folding import fold_notes, inner_folds, outer_folds, pool, pooled
from eartune.search.experiments.permuting import LabelLevel, p_value, permuted
from eartune.search.report.page import Plot, Table
from eartune.search.study.corpora import Folds


class CrossValidation(Experiment):
    takes = ("trials", "folds", "all_speakers", "target", "repeats", "permutations")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        targets = self.targets()
        self._repeats = [self._draw(targets, seed) for seed in range(self.options.repeats)]
        self._refuse_equal_repeats(targets[0])
        everything = {index: pool(plan, index, self.options) for index in range(len(self.names))}
        target = self.names[targets[0]] if len(targets) == 1 else None
        conclude = Predict(refit=plan.study.refit, refit_simple=True)
        for repeat, folds_of_corpus in enumerate(self._repeats, 1):
            place = {"repeat": repeat} if len(self._repeats) > 1 else {}
            for fold in range(len(folds_of_corpus[targets[0]])):
                fitted = {index: folds[fold][0] for index, folds in folds_of_corpus.items()}
                held = {index: folds[fold][1] for index, folds in folds_of_corpus.items()}
                training = inner_folds(plan, everything | fitted, held)
                yield Cell(place | {"fold": fold + 1}, plan.space, training, held, target, conclude)

    def _draw(self, targets: Sequence[int], seed: int) -> dict[int, Folds]:
        return dict(zip(targets, outer_folds(self.plan, targets, self.options, seed), strict=True))

    def _refuse_equal_repeats(self, index: int) -> None:
        """A spread of zero would pass for certainty."""
        divisions = {
            frozenset(held.tobytes() for _, held in folds[index]) for folds in self._repeats
        }
        if len(self._repeats) > 1 and len(divisions) == 1:
            corpus = self.plan.corpora[index]
            raise InputError(
                f"every repeat would have the same {len(self._repeats[0][index])} folds, since "
                f"{corpus.name} gives its own folds or has one {corpus.unit} in each: ask for "
                "fewer `folds`, or leave out `repeats`"
            )

    def permutations(self) -> Iterator[Self]:
        """One repeat of this experiment for each permutation of the labels."""
        once = self.options.model_copy(update={"repeats": 1, "permutations": 0})
        levels = list(map(self._label_level, range(len(self.names))))
        for number in range(1, self.options.permutations + 1):
            yield type(self)(permuted(self.plan, levels, number), once)

    def _label_level(self, index: int) -> LabelLevel:
        return LabelLevel.of(self.plan.corpora[index], pool(self.plan, index, self.options))

    def pooled_scores(self, results: Results) -> dict[str, float]:
        """Each scored corpus's score in the first repeat."""
        return {
            self.names[index]: self._pooled(index, self._fold_evaluations(results, index))[0].score
            for index in self._repeats[0]
        }

    def _fold_evaluations(self, results: Results, index: int) -> list[list[Evaluation]]:
        """For each repeat, the evaluation of each fold."""
        parts = [evaluation(self.plan, cell, results[cell], index) for cell in self.cells]
        count = len(self._repeats[0][index])
        return [parts[first : first + count] for first in range(0, len(parts), count)]

    def _pooled(self, index: int, repeats: Sequence[Sequence[Evaluation]]) -> list[Evaluation]:
        return [
            pooled(self.plan.corpora[index], folds[index], parts)
            for folds, parts in zip(self._repeats, repeats, strict=True)
        ]

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        by_repeat: list[Row] = []
        by_fold: list[Row] = []
        details: dict[str, list[Row]] = {}
        plots: list[Plot] = []
        notes: list[str] = []
        is_repeated = len(self._repeats) > 1
        for index, folds in self._repeats[0].items():
            place = {"corpus": self.names[index]}
            repeats = self._fold_evaluations(results, index)
            wholes = self._pooled(index, repeats)
            figures = list(map(scores, wholes))
            counts = {"folds": len(folds), "speakers": wholes[0].speakers}
            rows.append(place | counts | (self._mean(figures) if is_repeated else figures[0]))
            by_repeat += [place | {"repeat": number} | row for number, row in enumerate(figures, 1)]
            parts = [part for repeat in repeats for part in repeat]
            for cell, part in zip(self.cells, parts, strict=True):
                speakers = ", ".join(sorted(set(part.corpus.examples["group"])))
                about = absent_classes(part) | {"held_out": speakers}
                by_fold.append(place | cell.facts | scores(part) | about)
            for name, table in detail_rows(wholes[0]).items():
                details.setdefault(name, []).extend(place | row for row in table)
            notes += fold_notes(self.plan, index, folds, wholes[0])
            plots += detail_plots(wholes[0], self.stem(index))

        each = "repeat" if is_repeated else "fold"
        caption = f"Each {each}'s {self.title} (dots), and the result with its 95% interval."
        spread = drawing.folds(rows, by_repeat if is_repeated else by_fold, self.axis)
        tables = [Table("folds", by_fold, "Each fold")]
        tables += [Table(name, table, f"The {name} one by one") for name, table in details.items()]
        if is_repeated:
            tables.insert(0, Table("repeats", by_repeat, "Each repeat"))
        plots.insert(0, Plot(self.metric, spread, caption))
        return Findings(rows, self._method(), plots, tables, notes)

    def _mean(self, repeats: Sequence[Row]) -> Row:
        """The mean of each score and of its limits, with the spread of the study's metric."""
        table = pd.DataFrame(repeats).drop(columns=["n", "speakers"]).astype(float)
        spread = table[self.metric].agg(["std", "min", "max"]).set_axis(["sd", "min", "max"])
        figures = pd.concat([table.mean(), spread.add_prefix(f"{self.metric}_")])
        return {"repeats": len(repeats), "n": repeats[0]["n"]} | without_nan(figures.to_dict())

    def _method(self) -> str:
        among = "all speakers" if self.options.all_speakers else "train and dev, without test"
        method = (
            f"Leave-one-speaker-group-out cross-validation of {among}, scored on the pooled "
            "predictions. Each fold chose its hyperparameters, epochs, scalers and any thresholds "
            "on its own training speakers."
        )
        if len(self._repeats) > 1:
            method += (
                f" It was repeated with {len(self._repeats)} draws of the folds, and each score "
                "and limit is the mean of the repeats'. Their standard deviation shows only what "
                "the draw of the folds changes; the interval is for new speakers. Results for "
                "single classes or targets are those of the first repeat."
            )
        return method

    def with_chance(self, findings: Findings, chance: Sequence[Mapping[str, float]]) -> Findings:
        """The findings with p-values, given the `pooled_scores` of each of the `permutations`."""
        merit = self.plan.task.metrics[self.metric].merit
        rows = []
        plots = list(findings.plots)
        levels = set()
        for index, row in zip(self._repeats[0], findings.rows, strict=True):
            name = self.names[index]
            permuted_scores = pd.Series([by_corpus[name] for by_corpus in chance]).dropna()
            score = np.nan if row[self.metric] is None else row[self.metric]
            low, high = permuted_scores.quantile([0.025, 0.975])
            test = {
                "permutations": len(chance),
                "p_value": p_value(merit(score), list(map(merit, permuted_scores))),
                f"permuted_{self.metric}": float(permuted_scores.mean()),
                f"permuted_{self.metric}_low": low,
                f"permuted_{self.metric}_high": high,
            }
            rows.append(row | without_nan(test))
            levels.add(self._label_level(index).description)
            figure = drawing.chance(permuted_scores.tolist(), score, self.axis)
            caption = f"{name}: the scores with permuted labels, and the true score (line)."
            plots.append(Plot(f"permutations-{self.stem(index)}", figure, caption))
        each = [
            without_nan({"corpus": name, "permutation": number, self.metric: score})
            for number, by_corpus in enumerate(chance, 1)
            for name, score in by_corpus.items()
        ]
        method = (
            f"{findings.method} For the p-value, the whole cross-validation was run once on each "
            f"of {len(chance)} permutations of the labels, which were exchanged "
            f"{' or '.join(sorted(levels))}."
        )
        tables = [*findings.tables, Table("permutations", each, "Each permutation")]
        return replace(findings, rows=rows, method=method, plots=plots, tables=tables)
