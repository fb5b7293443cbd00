"""Manifests and tables of precomputed features: files with one example a row.

Problems are noted in the table's `problems`, so that the caller can report all of them at once.
"""

import fnmatch
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import canonical, respell
from eartune.data_io.corpus import Clip, Corpus, Unit
from eartune.data_io.errors import SHOWN_PROBLEMS, raise_problems, suggestion
from eartune.data_io.paths import FileFinder
from eartune.data_io.tables.table import Table, header_key, read_table

COLUMNS: dict[str, Sequence[str]] = {
    "file": (
        "path", "filepath", "audio_path", "wav_path", "audio_filepath", "audio_file", "wav_file",
        "filename", "fname", "audio", "wav", "files",
    ),
    "label": ("emotion", "class", "target", "addressee", "category", "labels", "class_name"),
    "speaker": (
        "speaker_id", "spk", "spk_id", "spkr", "speaker_name", "client_id", "actor", "actor_id",
        "subject_id", "participant", "participant_id", "talker", "subject", "speakers",
    ),
    "split": ("partition", "subset", "set", "part"),
    "start": (
        "start_time", "begin", "begin_time", "onset", "tmin", "start_s", "start_sec",
        "start_seconds", "start_ms",
    ),
    "end": ("end_time", "stop", "stop_time", "tmax", "end_s", "end_sec", "end_seconds", "end_ms"),
    "channel": ("chan",),
    "text": ("transcript", "transcription", "sentence"),
}  # fmt: skip
PART_NAMES = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "tst", "eval", "evaluation"), "test"),
    "": "",
}
_FEATURE_TABLE_COLUMNS = {name: COLUMNS[name] for name in ("label", "speaker", "split", "text")}
_SIDES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "": None, "mono": None}


def open_manifest(path: Path, renamed: Mapping[str, str], *, labelled: bool) -> Table:
    table = _open(path, COLUMNS, renamed, labelled)
    if "file" not in table.headers and "text" not in table.headers:
        read_table(path, COLUMNS, required=["file"], renamed=renamed)  # raises, with the advice
    return table


def open_feature_table(path: Path, renamed: Mapping[str, str], *, labelled: bool) -> Table:
    return _open(path, _FEATURE_TABLE_COLUMNS, renamed, labelled)


def manifest_corpus(name: str, table: Table, labels: pd.Series, *, labelled: bool) -> Corpus:
    corpus = _corpus(name, table, labels, labelled)
    if "file" not in table.headers:
        return corpus
    examples = corpus.examples.assign(name=table.cells["file"].array, clips=_clips(table))
    return replace(corpus, examples=examples)


def feature_corpus(
    name: str, table: Table, labels: pd.Series, patterns: Sequence[str], *, labelled: bool
) -> Corpus:
    corpus = _corpus(name, table, labels, labelled)
    features = _feature_columns(table, patterns)
    values = np.empty((len(corpus), len(features)), np.float32)
    with np.errstate(over="ignore"):
        for at, column in enumerate(features):
            values[:, at] = table.numbers(column)
    values[np.isinf(values)] = np.nan
    return replace(
        corpus,
        columns=corpus.columns.drop(columns=features),
        values=pd.DataFrame(values, columns=features, copy=False),
    )


def _open(
    path: Path, columns: Mapping[str, Sequence[str]], renamed: Mapping[str, str], labelled: bool
) -> Table:
    table = read_table(path, columns, required=["label"] if labelled else [], renamed=renamed)
    if table.cells.empty:
        raise_problems(path, [(None, "there are no rows below the header")])

    def guessed(ours: str) -> bool:
        return ours not in renamed and header_key(table.headers.get(ours, ours)) != ours

    if labelled and guessed("label"):
        aliases = set(map(header_key, columns["label"]))
        if rivals := [own for own in table.cells if header_key(own) in aliases]:
            options = " or ".join([table.headers["label"], *rivals])
            advice = "choose in the study with `columns: {label: YOUR_COLUMN}`"
            raise_problems(path, [(None, f"the label could be {options}; {advice}")])
    if guessed("split") and not any(
        PART_NAMES.get(canonical(v)) for v in table.cells["split"].unique()
    ):
        # A `set` or `part` column that means something else.
        table.cells = table.cells.rename(columns={"split": table.headers.pop("split")})
    return table


def _corpus(name: str, table: Table, labels: pd.Series, labelled: bool) -> Corpus:
    cells = table.cells
    blank = pd.Series("", cells.index, dtype="str")
    speakers = respell(cells.get("speaker", blank))
    has_speakers = bool((speakers != "").any())
    splits = cells.get("split", blank)
    parts = splits.map({value: PART_NAMES.get(canonical(value)) for value in splits.unique()})
    if labelled:
        table.problems.extend((row, "label is empty") for row in cells.index[labels == ""])
        table.problems.extend(
            (row, "speaker is empty") for row in cells.index[(speakers == "") & has_speakers]
        )
        table.problems.extend(
            (row, f"split is {value!r}; expected train, dev or test")
            for row, value in splits[parts.isna()].items()
        )
    nothing = [()] * len(cells)
    examples = pd.DataFrame(
        {
            "row": cells.index,
            "name": "row " + cells.index.astype("str"),
            "label": labels,
            "group": speakers,
            "split": parts.fillna("").astype("str"),
            "clips": nothing,
            "texts": list(zip(cells["text"].tolist())) if "text" in table.headers else nothing,
        },
        index=cells.index,
    ).reset_index(drop=True)
    unit: Unit = "speaker" if has_speakers else "example"
    values = pd.DataFrame(index=examples.index)
    return Corpus(name, table.path, unit, examples, cells.reset_index(drop=True), values)


def _clips(table: Table) -> list[tuple[Clip, ...]]:
    """Each row's clip, or none where the row has a problem."""
    names = table.cells["file"].tolist()
    finder = FileFinder(table.path.parent, names)
    starts, ends = (
        [None if math.isnan(time) else time for time in edge.tolist()] for edge in _segments(table)
    )
    clips: list[tuple[Clip, ...]] = []
    for row, name, start, end, channel in zip(
        table.cells.index.tolist(), names, starts, ends, read_channels(table), strict=True
    ):
        before = len(table.problems)
        file = finder.find(name)
        if not name:
            table.problems.append((row, "file is empty"))
        elif file is None:
            hint = finder.hint(name) if before < SHOWN_PROBLEMS else ""
            table.problems.append((row, f"{name} does not exist{hint}"))
        if start is not None and start < 0:
            table.problems.append((row, f"start ({start:g}) is negative"))
        elif end is not None and end <= (start or 0):
            relation = "equals" if end == (start or 0) else "is before"
            table.problems.append((row, f"end ({end:.2f}) {relation} start ({start or 0:.2f})"))
        usable = len(table.problems) == before
        clips.append((Clip(file, start, end, channel),) if file and usable else ())
    return clips


def _segments(table: Table) -> tuple[pd.Series, pd.Series]:
    """Start and end in seconds. An `offset` ends an onset, but starts a duration."""
    start: str | None
    end: str | None
    start, end = (edge if edge in table.headers else None for edge in ("start", "end"))
    offset, duration = table.find("offset"), table.find("duration")
    if start and header_key(table.headers[start]) == "onset":
        end = end or offset
    elif duration and not end:
        start = start or offset
    unknown = pd.Series(np.nan, table.cells.index)
    starts = table.seconds(start) if start else unknown
    if start and duration and not end:
        return starts, (starts + table.seconds(duration)).round(9)
    return starts, table.seconds(end) if end else unknown


def read_channels(table: Table) -> list[int | None]:
    if "channel" not in table.headers:
        return [None] * len(table.cells)
    cells = table.cells["channel"]
    channels: dict[str, int | None] = {}
    for cell in cells.unique():
        if (number := cell.removesuffix(".0")).isdecimal():
            channels[cell] = int(number)
        elif canonical(cell) in _SIDES:
            channels[cell] = _SIDES[canonical(cell)]
    table.problems.extend(
        (row, f"channel is {cell!r}; expected a number from 0, left or right")
        for row, cell in cells[~cells.isin(channels)].items()
    )
    return [channels.get(cell) for cell in cells.tolist()]


def _feature_columns(table: Table, patterns: Sequence[str]) -> list[str]:
    """The columns that the names and patterns match, in the patterns' order and then by name."""
    others = {name: name.casefold() for name in sorted(table.cells) if name not in table.headers}
    chosen: dict[str, None] = {}
    for pattern in patterns:
        # openSMILE's names hold brackets, so a name is tried as it is first.
        found = [pattern] if pattern in others else [
            name for name, folded in others.items()
            if folded == pattern.casefold() or fnmatch.fnmatchcase(folded, pattern.casefold())
        ]  # fmt: skip
        if not found:
            role = table.find(pattern)
            text = (
                f"{pattern} is the {role} column, which cannot be a feature"
                if role in table.headers
                else f"no column matches {pattern}{suggestion(pattern, others)}"
            )
            table.problems.append(("feature_columns", text))
        chosen.update(dict.fromkeys(found))
    return list(chosen)
