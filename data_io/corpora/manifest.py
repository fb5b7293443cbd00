"""Manifests and tables of precomputed features: files with one example a row.

Problems are noted in the table's `problems`, so that the caller can report all of them at once.
"""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpora.audio_files import fill_template, locate_files
from eartune.data_io.corpora.regions import with_a_row_for_each_region
from eartune.data_io.corpus import Clip, Corpus, Unit
from eartune.data_io.errors import raise_problems, some, suggestion
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.columns import COLUMNS, read_channels
from eartune.data_io.tables.headers import header_key, likely_headers
from eartune.data_io.tables.part_names import PART_NAMES, part_in, parts_of, read_parts
from eartune.data_io.tables.spelling import canonical, respell
from eartune.data_io.tables.table import Table, read_table

_FEATURE_TABLE_COLUMNS = {
    name: COLUMNS[name] for name in ("label", "speaker", "split", "fold", "text")
}
# `SpkrID` and `patient` name a person, but `speaker_age` does not.
_PERSON = re.compile(
    "(speaker|spkr?|subject|participant|patient|actor|talker)(id|no|nr|num|number|code|name)?"
)


def open_manifest(
    path: Path,
    renamed: Mapping[str, str],
    *,
    labelled: bool,
    template: str | None = None,
    pattern: str | None = None,
) -> Table:
    """A manifest's table, with our names for its columns.

    `template` makes each row's file name from its other cells, and `pattern` takes further columns
    from the file names.
    """
    fields = compile_pattern(pattern).groupindex if pattern else {}
    table = _open(path, COLUMNS, renamed, labelled and "label" not in fields)
    if template:
        table.cells["file"] = fill_template(table, template)
        table.headers["file"] = "file"
    if "file" not in table.headers and ("text" not in table.headers or pattern):
        likely = next(iter(likely_headers("file", list(table.cells))), "YOUR_COLUMN")
        problem = (
            f"there is no file column among {some(table.user_headers(), 30)[:600]}; name it in "
            f"the study with `columns: {{file: {likely}}}`, or make the files' names from other "
            "columns with a template such as `file: '{id}.wav'`, which is --file in `init`"
        )
        raise_problems(path, [(None, problem)])
    if pattern:
        _add_fields(table, pattern)
    return with_a_row_for_each_region(table)


def open_feature_table(path: Path, renamed: Mapping[str, str], *, labelled: bool) -> Table:
    """A table of precomputed features, with our names for the columns that describe its rows."""
    return _open(path, _FEATURE_TABLE_COLUMNS, renamed, labelled)


def manifest_corpus(
    name: str, table: Table, labels: pd.Series, *, labelled: bool, audio: Path | None = None
) -> Corpus:
    """An example for each row. Its file is sought under `audio`, or else beside the table."""
    corpus = _corpus(name, table, labels, labelled)
    if "file" not in table.headers:
        return corpus
    examples = corpus.examples.assign(name=table.cells["file"].array, clips=_clips(table, audio))
    return replace(corpus, examples=examples)


def feature_corpus(
    name: str, table: Table, labels: pd.Series, patterns: Sequence[str], *, labelled: bool
) -> Corpus:
    """An example for each row, whose features are in the columns that the patterns match."""
    corpus = _corpus(name, table, labels, labelled)
    features = _feature_columns(table, patterns)
    values = np.empty((len(corpus), len(features)), np.float32)
    with np.errstate(over="ignore"):
        for position, column in enumerate(features):
            values[:, position] = table.numbers(column)
    values[np.isinf(values)] = np.nan
    return replace(
        corpus,
        columns=corpus.columns.drop(columns=features),
        values=pd.DataFrame(values, columns=features, copy=False),
    )


def suggest_columns(table: Table) -> dict[str, str]:
    """For each of our columns that the table lacks, the unused header that seems to hold it."""
    unused = [header for header in table.cells if header not in table.headers]
    suggested = {}
    for column in ("file", "label", "speaker", "split", "fold"):
        likely = [] if column in table.headers else likely_headers(column, unused)
        if column == "split":
            likely = [name for name in likely if any(map(part_in, table.cells[name].unique()))]
        if column == "speaker":
            likely = [name for name in likely if _PERSON.fullmatch(header_key(name))]
        if likely:
            suggested[column] = likely[0]
            unused.remove(likely[0])
    return suggested


def rival_labels(table: Table) -> list[str]:
    """The other columns that could be the label, if the one that was found is not named so."""
    if header_key(table.headers.get("label", "label")) == "label":
        return []
    aliases = set(map(header_key, COLUMNS["label"]))
    return [header for header in table.cells if header_key(header) in aliases]


def parts_are_in_file_names(table: Table) -> bool:
    """Whether no column gives the parts, but the files are named as `train_001.wav` is."""
    if "split" in table.headers or "file" not in table.headers:
        return False
    names = "|".join(PART_NAMES)
    return bool(table.cells["file"].str.fullmatch(rf"(?i)(.*[/\\])?({names})_[^/\\]*").all())


def _open(
    path: Path, columns: Mapping[str, Sequence[str]], renamed: Mapping[str, str], labelled: bool
) -> Table:
    table = read_table(path, columns, required=["label"] if labelled else [], renamed=renamed)
    if table.cells.empty:
        raise_problems(path, [(None, "there are no rows below the header")])

    if labelled and "label" not in renamed and (rivals := rival_labels(table)):
        options = " or ".join([table.headers["label"], *rivals])
        advice = "choose in the study with `columns: {label: YOUR_COLUMN}`"
        raise_problems(path, [(None, f"the label could be {options}; {advice}")])
    if "split" not in renamed and header_key(table.headers.get("split", "split")) != "split":
        values = map(canonical, table.cells["split"].unique())
        if PART_NAMES.keys().isdisjoint(values):
            # This `set` or `part` column means something else.
            table.cells = table.cells.rename(columns={"split": table.headers.pop("split")})
    return table


def _add_fields(table: Table, pattern: str) -> None:
    expression = compile_pattern(pattern)
    names = table.cells["file"]
    matches = [expression.search(name.replace("\\", "/")) for name in names.tolist()]
    for (row, name), match in zip(names.items(), matches, strict=True):
        if not match:
            table.problems.append((row, f"{name} does not fit the pattern {pattern}"))
    for field in expression.groupindex:
        cells = [match[field] if match else "" for match in matches]
        table.cells[field] = pd.array(cells, dtype="str")
        if field in COLUMNS:
            table.headers[field] = field


def _corpus(name: str, table: Table, labels: pd.Series, labelled: bool) -> Corpus:
    cells = table.cells
    speakers = respell(table.column("speaker"))
    has_speakers = bool((speakers != "").any())
    if labelled:
        is_labelled = labels.to_numpy() != ""
        # A challenge hides the speakers of its test rows along with their labels.
        has_speakers = bool((speakers[is_labelled] != "").any())
        if has_speakers:
            lacking = cells.index[(speakers == "") & is_labelled]
            table.problems.extend((row, "speaker is empty") for row in lacking)
        parts = read_parts(table).where(is_labelled, "test")
    else:
        parts = parts_of(table).fillna("").astype("str")
    nothing = [()] * len(cells)
    examples = pd.DataFrame(
        {
            "row": cells.index,
            "name": "row " + cells.index.astype("str"),
            "label": labels.array,
            "group": speakers,
            "split": parts,
            "fold": table.column("fold"),
            "clips": nothing,
            "texts": list(zip(cells["text"].tolist())) if "text" in table.headers else nothing,
        },
        index=cells.index,
    ).reset_index(drop=True)
    unit: Unit = "speaker" if has_speakers else "example"
    columns = cells.reset_index(drop=True)
    values = pd.DataFrame(index=examples.index)
    notes = tuple(table.notes)
    return Corpus(name, table.path, unit, examples, columns, values, notes, headers=table.headers)


def _clips(table: Table, audio: Path | None) -> list[tuple[Clip, ...]]:
    """Each row's clip, or none where the row has a problem."""
    starts, ends = _segments(table)
    rows = zip(
        table.cells.index.tolist(),
        locate_files(table, audio),
        _with_none_for_nan(starts),
        _with_none_for_nan(ends),
        read_channels(table),
        strict=True,
    )
    clips: list[tuple[Clip, ...]] = []
    for row, file, start, end, channel in rows:
        fault = _segment_fault(start or 0, end)
        if fault:
            table.problems.append((row, fault))
        clips.append((Clip(file, start, end, channel),) if file and not fault else ())
    return clips


def _with_none_for_nan(times: pd.Series) -> list[float | None]:
    return times.to_numpy(object, na_value=None).tolist()


def _segment_fault(start: float, end: float | None) -> str:
    if start < 0:
        return f"start ({start:g}) is negative"
    if end is not None and end <= start:
        relation = "equals" if end == start else "is before"
        return f"end ({end:.2f}) {relation} start ({start:.2f})"
    return ""


def _segments(table: Table) -> tuple[pd.Series, pd.Series]:
    """Start and end in seconds. An `offset` ends an onset, but it starts a duration."""
    start = "start" if "start" in table.headers else None
    end = "end" if "end" in table.headers else None
    offset = table.find("offset")
    duration = table.find("duration")
    if start and header_key(table.headers[start]) == "onset":
        end = end or offset
    elif duration and not end:
        start = start or offset
    unknown = pd.Series(np.nan, table.cells.index)
    starts = table.seconds(start) if start else unknown
    if start and duration and not end:
        return starts, (starts + table.seconds(duration)).round(9)
    return starts, table.seconds(end) if end else unknown


def _feature_columns(table: Table, patterns: Sequence[str]) -> list[str]:
    """The columns that the names and patterns match, in the patterns' order and then by name."""
    unused = [name for name in sorted(table.cells) if name not in table.headers]
    chosen: dict[str, None] = {}
    for pattern in patterns:
        found = _matching_columns(unused, pattern)
        if not found and (role := table.find(pattern)) in table.headers:
            use = f"the {role} column" if role in COLUMNS else "a target or the `decide_by` column"
            problem = f"{pattern} is {use}, which cannot be a feature"
            table.problems.append(("feature_columns", problem))
        elif not found:
            problem = f"no column matches {pattern}{suggestion(pattern, unused)}"
            table.problems.append(("feature_columns", problem))
        chosen.update(dict.fromkeys(found))
    return list(chosen)


def _matching_columns(columns: list[str], pattern: str) -> list[str]:
    # openSMILE's names hold brackets, so a name is tried as it is before it is tried as a pattern.
    if pattern in columns:
        return [pattern]
    pattern = pattern.casefold()
    return [
        name
        for name in columns
        if name.casefold() == pattern or fnmatch.fnmatchcase(name.casefold(), pattern)
    ]
