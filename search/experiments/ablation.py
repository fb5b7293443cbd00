"""`ablation`: a search for each family on each feature set, scored on dev and test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from eartune.models.evaluation.comparison import Comparison
from eartune.models.evaluation.results import Evaluation
from eartune.models.recipe import Sets
from eartune.search.experiments import drawing
from eartune.search.experiments.cells import Cell, Results, evaluation
from eartune.search.experiments.experiment import (
    Experiment,
    Findings,
    Row,
    notes_on,
    scores,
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
        tests = {index: plan.splits[index].test for index in targets}
        target = self.names[targets[0]] if len(targets) == 1 else None
        for model, choices in plan.space.features.items():
            for sets in compared_sets(choices):
                stated = {model: plan.space.stated[model]}
                space = replace(plan.space, features={model: [sets]}, stated=stated)
                facts = {"model": model, "features": "+".join(sets)}
                yield Cell(facts, space, training, tests, target)

    def findings(self, results: Results) -> Findings:
        rows: list[Row] = []
        by_class: list[Row] = []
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
                on_dev = _f1s(dev) | {"macro_f1": dev.macro_f1, "uar": dev.uar}
                on_dev = {f"dev_{key}": value for key, value in on_dev.items()}
                corpus_rows.append(corpus | cell.facts | on_dev | _f1s(test) | scores(test))
                for part, scored in {"dev": dev, "test": test}.items():
                    for label, figures in scored.classes.items():
                        place = {"part": part, "class": label}
                        by_class.append(corpus | cell.facts | place | figures)
                tested[" on ".join(cell.facts.values())] = test
            rows += corpus_rows
            tests += [corpus | _compared(*pair) for pair in combinations(tested.items(), 2)]
            notes += notes_on(self.plan, index, test)
            caption = f"{self.names[index]}: test scores, and the 95% interval of UAR."
            plots.append(
                Plot(f"ablation-{self.stem(index)}", drawing.ablation(corpus_rows), caption)
            )
        method = (
            "Each cell is a search of its own. Its best trial on dev is scored on the test part, "
            "which is what the columns without `dev_` show; dev scores are high by that choice. "
            "McNemar's test takes the examples as independent; the interval, which is for the "
            "difference in the study's metric, does not."
        )
        tables = [
            Table("mcnemar", tests, "Cells compared on test"),
            Table("classes", by_class, "Each class"),
        ]
        return Findings(rows, method, plots, [table for table in tables if table.rows], notes)


def compared_sets(choices: Sequence[Sets]) -> list[Sets]:
    """The study's own choices; where it has just one, each of its sets alone, then all together.

    >>> compared_sets([("overlap-acoustic", "ngrams")])
    [('overlap-acoustic',), ('ngrams',), ('overlap-acoustic', 'ngrams')]
    """
    alone = [(name,) for name in choices[0]] if len(choices) == 1 else []
    return list(dict.fromkeys([*alone, *choices]))


def _f1s(scored: Evaluation) -> Row:
    return {f"f1_{label}": figures["f1"] for label, figures in scored.classes.items()}


def _compared(first: tuple[str, Evaluation], second: tuple[str, Evaluation]) -> Row:
    comparison = Comparison(first[1], second[1])
    low, high = comparison.difference_ci or (None, None)
    return {
        "first": first[0],
        "second": second[0],
        "macro_f1_difference": first[1].macro_f1 - second[1].macro_f1,
        "uar_difference": first[1].uar - second[1].uar,
        "difference_low": low,
        "difference_high": high,
        "mcnemar_p": comparison.mcnemar_p,
    }
