"""The report's sections on one model's predictions: scores, confusions, groups and errors."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import soundfile
from matplotlib.figure import Figure

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.models.evaluation.results import Evaluation
from eartune.search.report import figures
from eartune.search.report.figures import BLUE, GREY
from eartune.search.report.page import Block, Facts, Note, Plot, Table
from eartune.search.storage.home import file_name

BINS = 10
GROUPS_SHOWN, NOTES_SHOWN = 30, 5
WORST_ERRORS, TEXT_SHOWN = 10, 200
# With these, a table's audio adds at most about half a megabyte to the page.
PLAYED_SECONDS, PLAYED_RATE = 10, 16_000
Groups = Mapping[str, Evaluation]


def prediction_blocks(
    result: Evaluation, part: str, stem: str, by: Mapping[str, Groups], *, audio: bool
) -> list[Block]:
    """`part` is dev or test; `stem` starts the name of each exported file."""
    facts = {"UAR": f"{result.uar:.3f}", "95% interval": interval(result)}
    facts |= {"Macro-F1": f"{result.macro_f1:.3f}", "Accuracy": f"{result.accuracy:.3f}"}
    facts["Examples"] = str(result.n)
    if result.speakers:
        facts[f"{result.corpus.unit.title()}s"] = str(result.speakers)
    notes = result.notes
    if len(notes) > NOTES_SHOWN:
        notes = [*notes[: NOTES_SHOWN - 1], "More classes have few examples: see their support."]
    classes = pd.DataFrame(result.classes.values()).rename(columns={"f1": "F1"})
    classes.insert(0, "class", list(result.classes))
    counts = pd.DataFrame(result.confusion, columns=list(result.labels))
    counts.insert(0, "true class", list(result.labels), allow_duplicates=True)
    blocks: list[Block] = [
        Facts(facts),
        *map(Note, notes),
        Plot(f"{stem}-confusion", _confusion(result), "Confusion matrix, in examples."),
        _calibration(result, part, f"{stem}-calibration"),
        Table(f"{stem}-confusion", counts, shown=0),
        Table(f"{stem}-classes", classes, "Results for each class."),
    ]
    for column, groups in by.items():
        name = column if column == result.corpus.unit else file_name(column)
        blocks.append(_groups(column, groups, f"{stem}-by-{name}"))
    return [*blocks, _errors(result, f"{stem}-errors", audio)]


def interval(result: Evaluation) -> str:
    bounds = result.uar_ci
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else f"none: one {result.corpus.unit}"


def _confusion(result: Evaluation) -> Figure:
    counts = result.confusion
    support = np.where(counts.any(1), counts.sum(1), np.nan)
    return figures.heat_map(
        counts / support[:, None],
        result.labels,
        result.labels,
        row_title="True class",
        column_title="Predicted class",
        scale_title="Share of the true class",
        texts=[[str(count or "") for count in row] for row in counts],
    )


def reliability(result: Evaluation) -> pd.DataFrame:
    """The mean confidence and accuracy of the predictions in each tenth of confidence."""
    confidence = result.probabilities.max(1).astype(float)
    frame = pd.DataFrame({"confidence": confidence, "accuracy": result.hits})
    bins = frame.groupby(np.minimum(confidence * BINS, BINS - 1).astype(int))
    return bins.mean().assign(examples=bins.size())


def calibration_error(bins: pd.DataFrame) -> float:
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
    order = sorted(groups, key=lambda value: groups[value].uar)
    frame = pd.DataFrame(
        {"examples": own.n, "classes": int(own.confusion.any(1).sum()), "UAR": own.uar}
        | dict(zip(["95% low", "95% high"], own.uar_ci or [np.nan] * 2, strict=True))
        | {"macro-F1": own.macro_f1, "accuracy": own.accuracy}
        for own in map(groups.__getitem__, order)
    ).dropna(axis="columns", how="all")
    frame.insert(0, column, [value or "(empty)" for value in order], allow_duplicates=True)
    caption = f"Results by {column}, worst first, each over the classes that it has."
    return Table(name, frame, caption, GROUPS_SHOWN)


def _errors(result: Evaluation, name: str, audio: bool) -> Block:
    wrong = np.flatnonzero(~result.hits)
    if not len(wrong):
        return "No example is misclassified."
    of_truth = result.probabilities[wrong, result.truth[wrong]]
    order = np.argsort(of_truth, kind="stable")
    rows = wrong[order]
    examples, guesses = result.corpus.examples.iloc[rows], result.probabilities[rows]
    frame = pd.DataFrame({"row": examples["row"], "example": examples["name"]})
    if result.corpus.unit != "example":
        frame[result.corpus.unit] = examples["group"]
    frame["true"], frame["p(true)"] = examples["label"], of_truth[order].round(3)
    frame["predicted"] = np.array(result.labels, object)[guesses.argmax(1)]
    frame["p(predicted)"] = guesses.max(1).round(3)
    texts = [figures.shortened(" / ".join(own), TEXT_SHOWN) for own in examples["texts"]]
    if any(text.strip(" /") for text in texts):
        frame["text"] = texts
    clips = list(examples["clips"].iloc[:WORST_ERRORS]) if audio else []
    caption = "The errors, starting where the true class got the least probability."
    if any(len(own) > 1 for own in clips):
        caption += " An overlap's two sides play one after the other."
    sounds = [playable(own) for own in clips] if any(clips) else []
    return Table(name, frame, caption, WORST_ERRORS, sounds)


def playable(clips: Sequence[Clip]) -> bytes | None:
    """The start of each clip in turn, as one small MP3 file."""
    if not clips:
        return None
    most, pause = PLAYED_SECONDS * PLAYED_RATE // len(clips), np.zeros(PLAYED_RATE // 2, np.float32)
    pieces = [piece for clip in clips for piece in (pause, read_clip(clip, PLAYED_RATE)[0][:most])]
    file = io.BytesIO()
    signal = np.concatenate(pieces[1:]).clip(-1, 1)
    soundfile.write(
        file, signal, PLAYED_RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.85
    )
    return file.getvalue()
