"""The report's figures and tables for a model of classes, or of several labels."""

import numpy as np
import pandas as pd

from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.multilabel import MultilabelEvaluation
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, GREY, RED, shortened
from eartune.search.report.page import Block, Plot, Table

BINS = 10
SQUARE = 2.3
"""The side of a square figure, in inches."""
UNIT_RANGE = (-0.02, 1.02)
"""A little wider than 0 to 1, so that a line along the edge does not hide behind the axis."""


def class_blocks(result: ClassEvaluation, part: str, stem: str) -> list[Block]:
    """The confusions, the calibration, the curves of two classes, and each class's results."""
    counts = pd.DataFrame(result.confusion, columns=result.labels)
    counts.insert(0, "true class", result.labels, allow_duplicates=True)
    blocks: list[Block] = [
        Plot(
            f"{stem}-confusion", figures.confusion(result), f"Confusion matrix, in {result.noun}s."
        ),
        _calibration(result, part, f"{stem}-calibration"),
        Table(f"{stem}-confusion", counts, shown=0),
    ]
    if result.curve is not None:
        blocks += [
            _roc(result, result.curve, f"{stem}-roc"),
            _precision_recall(result, result.curve, f"{stem}-precision-recall"),
            Table(f"{stem}-thresholds", result.curve, shown=0),
        ]
    return [*blocks, Table(f"{stem}-classes", _by_class(result), "Results for each class.")]


def label_blocks(result: MultilabelEvaluation, part: str, stem: str) -> list[Block]:
    """Each label's results and threshold."""
    caption = "Results for each label, which is given from its threshold upwards."
    if part == "dev":
        caption += f" The thresholds were chosen on these same {result.noun}s."
    frame = _by_class(result).rename(columns={"class": "label"})
    return [Table(f"{stem}-classes", frame, caption)]


def _by_class(result: ClassEvaluation | MultilabelEvaluation) -> pd.DataFrame:
    frame = pd.DataFrame(result.classes.values()).rename(columns={"f1": "F1", "auc": "AUC"})
    frame.insert(0, "class", list(result.classes))
    return frame


def reliability(result: ClassEvaluation) -> pd.DataFrame:
    """The mean confidence and accuracy of the most probable class in each tenth of confidence.

    scikit-learn's `calibration_curve` does not say how many examples each bin holds.
    """
    confidence = result.probabilities.max(1).astype(float)
    is_right = result.probabilities.argmax(1) == result.truth
    frame = pd.DataFrame({"confidence": confidence, "accuracy": is_right})
    bins = frame.groupby(np.minimum(confidence * BINS, BINS - 1).astype(int))
    return bins.mean().assign(examples=bins.size())


def calibration_error(bins: pd.DataFrame) -> float:
    """The mean gap between confidence and accuracy, over the bins of `reliability`."""
    return float(np.average(abs(bins["confidence"] - bins["accuracy"]), weights=bins["examples"]))


def _calibration(result: ClassEvaluation, part: str, name: str) -> Plot:
    bins = reliability(result)
    figure, axes = figures.new_figure(SQUARE, SQUARE)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(bins["confidence"], bins["accuracy"], color=BLUE, linewidth=0.8)
    areas = 4 + 80 * bins["examples"] / bins["examples"].max()
    axes.scatter(bins["confidence"], bins["accuracy"], areas, BLUE, linewidths=0, clip_on=False)
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))
    axes.locator_params(nbins=5)
    caption = f"Calibration: the expected error is {calibration_error(bins):.3f}."
    caption += f" Larger dots hold more {result.noun}s."
    if part == "dev":
        caption += f" The probabilities were calibrated on these same {result.noun}s."
    return Plot(name, figure, caption)


def _roc(result: ClassEvaluation, curve: pd.DataFrame, name: str) -> Plot:
    figure, axes = figures.new_figure(SQUARE, SQUARE)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(1 - curve["specificity"], curve["sensitivity"], color=BLUE, linewidth=1.1)
    scores = result.scores
    axes.scatter(1 - scores["specificity"], scores["sensitivity"], 28, RED, zorder=3)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=UNIT_RANGE, ylim=UNIT_RANGE)
    axes.locator_params(nbins=6)
    caption = (
        f"ROC curve for {shortened(str(result.positive))}: the AUC is {scores['auc']:.3f} and the "
        f"equal error rate {result.eer:.3f}. {_operating_point(result)}"
    )
    return Plot(name, figure, caption)


def _precision_recall(result: ClassEvaluation, curve: pd.DataFrame, name: str) -> Plot:
    figure, axes = figures.new_figure(SQUARE, SQUARE)
    axes.axhline(curve["precision"].iloc[-1], color=GREY, linewidth=0.8, linestyle="--")
    precision = curve["precision"].bfill()
    axes.step(curve["sensitivity"], precision, where="pre", color=BLUE, linewidth=1.1)
    positive = result.classes[str(result.positive)]
    axes.scatter(positive["recall"], positive["precision"], 28, RED, zorder=3)
    axes.set(xlabel="Recall (sensitivity)", ylabel="Precision", xlim=UNIT_RANGE, ylim=UNIT_RANGE)
    axes.locator_params(nbins=6)
    caption = (
        f"Precision against recall: the average precision is {result.average_precision:.3f}. The "
        "dashed line is the share of positives here, on which precision depends."
    )
    return Plot(name, figure, caption)


def _operating_point(result: ClassEvaluation) -> str:
    if result.threshold is None:
        return "The dot marks the model's answers."
    return f"The dot marks the stored threshold, {result.threshold:.3f}."
