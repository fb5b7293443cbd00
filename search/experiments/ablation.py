"""`ablation`: a search for each family on each feature set, scored on dev and test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from eartune.models.evaluation.comparison import Comparison
from eartune.models.evaluation.results import Evaluation
from eartune.models.recipe import Sets
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.conclusions import Predict
from eartune.search.experiments.details import detail_rows
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    notes_on,
    scores,
    without_nan,
)
from eartune.search.experiments.folding import require_test_parts
from eartune.search.report.page import Plot, Table


class Ablation(Experiment):
    takes = ("trials", "target")

    def lay_out(self) -> Iterator[Cell]:
        plan = self.plan
        targets = self.targets()
        require_test_parts(plan, targets)
        training = dict(enumerate(plan.folds))
        tests = {index: plan.splits[index].labelled_test for index in targets}
        target = self.names[targets[0]] if len(targets) == 1 else None
        for model, choices in plan.space.features.items():
            for sets in compared_sets(choices):
                stated = {model: plan.space.stated[model]}
                space = replace(plan.space, features={model: [sets]}, stated=stated)
                facts = {"model": model, "features": "+".join(sets)}
                yield Cell(facts, space, training, tests, target, Predict(refit=plan.study.refit))

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        details: dict[str, list[Row]] = {}
        tests: list[Row] = []
        plots: list[Plot] = []
        notes: list[str] = []
        for index in self.cells[0].held:
            corpus = {"corpus": self.names[index]}
            corpus_rows = []
            tested = {}
            for cell in self.cells:
                dev = evaluation(self.plan, cell, results[cell], index, "dev")
                test = evaluation(self.plan, cell, results[cell], index)
                on_dev = _f1s(dev) | without_nan(dev.scores)
                on_dev = {f"dev_{key}": value for key, value in on_dev.items()}
                corpus_rows.append(corpus | cell.facts | on_dev | _f1s(test) | scores(test))
                for part, scored in {"dev": dev, "test": test}.items():
                    place = corpus | cell.facts | {"part": part}
                    for name, table in detail_rows(scored).items():
                        details.setdefault(name, []).extend(place | row for row in table)
                tested[" on ".join(cell.facts.values())] = test
            rows += corpus_rows
            tests += [corpus | _compared(*pair) for pair in combinations(tested.items(), 2)]
            notes += notes_on(self.plan, index, test)
            caption = f"{self.names[index]}: test scores, with their 95% intervals."
            figure = drawing.ablation(corpus_rows, self._axes())
            plots.append(Plot(f"ablation-{self.stem(index)}", figure, caption))
        method = (
            "Each cell is a search of its own. Its winner on dev is scored on the test part, which "
            "is what the columns without `dev_` show; dev scores are high by that choice. Two "
            f"cells are compared by an interval for their difference in {self.title}, by speaker."
        )
        has_classes = self.plan.task.kind == "classification"
        if has_classes:
            method += " McNemar's test, beside it, takes the examples as independent."
        tables = [
            Table("mcnemar" if has_classes else "differences", tests, "Cells compared on test")
        ]
        tables += [Table(name, table, f"The {name} one by one") for name, table in details.items()]
        return Findings(rows, method, plots, [table for table in tables if table.rows], notes)

    def _axes(self) -> list[drawing.Axis]:
        """The study's metric, and the first other one of its kind of target."""
        metrics = self.plan.task.metrics
        other = next(name for name in metrics if name != self.metric)
        return [self.axis, drawing.Axis(other, metrics[other].title)]


def compared_sets(choices: Sequence[Sets]) -> list[Sets]:
    """The study's own choices; where it has just one, each of its sets alone, then all together.

    >>> compared_sets([("overlap-acoustic", "ngrams")])
    [('overlap-acoustic',), ('ngrams',), ('overlap-acoustic', 'ngrams')]
    """
    alone = [(name,) for name in choices[0]] if len(choices) == 1 else []
    return list(dict.fromkeys([*alone, *choices]))


def _f1s(scored: Evaluation) -> Row:
    return {f"f1_{row['class']}": row["f1"] for row in detail_rows(scored).get("classes", ())}


def _compared(first: tuple[str, Evaluation], second: tuple[str, Evaluation]) -> Row:
    (first_name, first_result), (second_name, second_result) = first, second
    comparison = Comparison(first_result, second_result)
    row: Row = {"first": first_name, "second": second_name}
    for metric, score in first_result.scores.items():
        row[f"{metric}_difference"] = score - second_result.scores[metric]
    row["difference_low"], row["difference_high"] = comparison.difference_ci or (None, None)
    if comparison.mcnemar_p is not None:
        row["mcnemar_p"] = comparison.mcnemar_p
    return without_nan(row)
