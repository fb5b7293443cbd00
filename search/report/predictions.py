"""The report's sections on one model's predictions: scores, confusions, groups and errors."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import soundfile

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.models.evaluation.classes import ClassEvaluation as Evaluation
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, GREY
from eartune.search.report.page import Block, Facts, Note, Plot, Table
from eartune.search.report.prose import listed
from eartune.search.storage.home import file_name

BINS = 10
GROUPS_SHOWN = 30
CLASS_NOTES_SHOWN = 4
WORST_ERRORS = 10
TEXT_SHOWN = 200
# With these, a table's audio adds at most about half a megabyte to the page.
PLAYED_SECONDS = 10
PLAYED_RATE = 16_000
Groups = Mapping[str, Evaluation]


def prediction_blocks(
    result: Evaluation, part: str, stem: str, by: Mapping[str, Groups], *, audio: bool
) -> list[Block]:
    """The results on one part, which is dev or test. `stem` starts each exported file's name."""
    facts = {result.metric_title: f"{result.score:.3f}", "95% interval": _interval(result)}
    facts |= {title: f"{score:.3f}" for title, score in result.other_scores.items()}
    facts["examples"] = str(result.n)
    if result.speakers:
        facts[f"{result.corpus.unit}s"] = str(result.speakers)
    notes = [*result.general_notes, *result.detail_notes[:CLASS_NOTES_SHOWN]]
    if len(result.detail_notes) > CLASS_NOTES_SHOWN:
        notes.append("More classes have few examples: see their support.")
    classes = pd.DataFrame(result.classes.values()).rename(columns={"f1": "F1"})
    classes.insert(0, "class", list(result.classes))
    counts = pd.DataFrame(result.confusion, columns=list(result.labels))
    counts.insert(0, "true class", list(result.labels), allow_duplicates=True)
    blocks: list[Block] = [
        Facts({title[0].upper() + title[1:]: value for title, value in facts.items()}),
        *map(Note, notes),
        Plot(f"{stem}-confusion", figures.confusion(result), "Confusion matrix, in examples."),
        _calibration(result, part, f"{stem}-calibration"),
        Table(f"{stem}-confusion", counts, shown=0),
        Table(f"{stem}-classes", classes, "Results for each class."),
    ]
    for column, groups in by.items():
        name = column if column == result.corpus.unit else file_name(column)
        blocks.append(_groups(column, groups, f"{stem}-by-{name}"))
    return [*blocks, _errors(result, f"{stem}-errors", audio)]


def _interval(result: Evaluation) -> str:
    bounds = result.score_ci
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else f"none: {result.why_no_interval}"


def reliability(result: Evaluation) -> pd.DataFrame:
    """The mean confidence and accuracy of the predictions in each tenth of confidence.

    scikit-learn's `calibration_curve` does not say how many examples each bin holds.
    """
    confidence = result.probabilities.max(1).astype(float)
    frame = pd.DataFrame({"confidence": confidence, "accuracy": result.hits})
    bins = frame.groupby(np.minimum(confidence * BINS, BINS - 1).astype(int))
    return bins.mean().assign(examples=bins.size())


def calibration_error(bins: pd.DataFrame) -> float:
    """The mean gap between confidence and accuracy, over the bins of `reliability`."""
    return float(np.average(abs(bins["confidence"] - bins["accuracy"]), weights=bins["examples"]))


def _calibration(result: Evaluation, part: str, name: str) -> Plot:
    bins = reliability(result)
    figure, axes = figures.new_figure(2.3, 2.3)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    axes.plot(bins["confidence"], bins["accuracy"], color=BLUE, linewidth=0.8)
    areas = 4 + 80 * bins["examples"] / bins["examples"].max()
    axes.scatter(bins["confidence"], bins["accuracy"], areas, BLUE, linewidths=0, clip_on=False)
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(0, 1))
    axes.locator_params(nbins=5)
    caption = f"Calibration: the expected error is {calibration_error(bins):.3f}."
    caption += " Larger dots hold more examples."
    if part == "dev":
        caption += " The probabilities were calibrated on these same examples."
    return Plot(name, figure, caption)


def _groups(column: str, groups: Groups, name: str) -> Table:
    order = sorted(groups, key=lambda value: groups[value].score)
    results = [groups[value] for value in order]
    frame = pd.DataFrame(map(_group_row, results)).dropna(axis="columns", how="all")
    frame.insert(0, column, [value or "(empty)" for value in order], allow_duplicates=True)
    caption = f"Results by {column}, worst first, each over the classes that it has."
    reasons = dict.fromkeys(result.why_no_interval for result in results if result.why_no_interval)
    if reasons:
        caption += f" There is no interval for a row with {listed(reasons, 'or')}."
    return Table(name, frame, caption, GROUPS_SHOWN)


def _group_row(result: Evaluation) -> dict[str, float]:
    low, high = result.score_ci or (np.nan, np.nan)
    return {
        "examples": result.n,
        "classes": len(np.unique(result.truth)),
        result.metric_title: result.score,
        "95% low": low,
        "95% high": high,
        **result.other_scores,
    }


def _errors(result: Evaluation, name: str, audio: bool) -> Block:
    wrong = np.flatnonzero(~result.hits)
    if not len(wrong):
        return "No example is misclassified."
    of_truth = result.probabilities[wrong, result.truth[wrong]]
    order = np.argsort(of_truth, kind="stable")
    rows = wrong[order]
    examples = result.corpus.examples.iloc[rows]
    guesses = result.probabilities[rows]
    frame = pd.DataFrame({"row": examples["row"], "example": examples["name"]})
    if result.corpus.unit != "example":
        frame[result.corpus.unit] = examples["group"]
    frame["true"] = examples["label"]
    frame["p(true)"] = of_truth[order].round(3)
    frame["predicted"] = np.array(result.labels, object)[guesses.argmax(1)]
    frame["p(predicted)"] = guesses.max(1).round(3)
    texts = [figures.shortened(" / ".join(sides), TEXT_SHOWN) for sides in examples["texts"]]
    if any(text.strip(" /") for text in texts):
        frame["text"] = texts
    clips = list(examples["clips"].iloc[:WORST_ERRORS]) if audio else []
    caption = "The errors, starting where the true class got the least probability."
    if any(len(sides) > 1 for sides in clips):
        caption += " An overlap's two sides play one after the other."
    sounds = [playable(sides) for sides in clips] if any(clips) else []
    return Table(name, frame, caption, WORST_ERRORS, sounds)


def playable(clips: Sequence[Clip]) -> bytes | None:
    """The start of each clip in turn, as one small MP3 file."""
    if not clips:
        return None
    most = PLAYED_SECONDS * PLAYED_RATE // len(clips)
    pause = np.zeros(PLAYED_RATE // 2, np.float32)
    pieces = [piece for clip in clips for piece in (pause, read_clip(clip, PLAYED_RATE)[0][:most])]
    file = io.BytesIO()
    signal = np.concatenate(pieces[1:]).clip(-1, 1)
    soundfile.write(
        file, signal, PLAYED_RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.85
    )
    return file.getvalue()
