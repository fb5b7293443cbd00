"""Recognising a source's format, and writing its manifest."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from eartune.data_io.corpora.labels import label_notes
from eartune.data_io.errors import InputError, some, suggestion
from eartune.data_io.formats import (
    acted,
    audacity,
    audformat,
    elan,
    folders,
    iemocap,
    kaldi,
    nist,
    smile,
    textgrid,
)
from eartune.data_io.formats.job import Job
from eartune.data_io.formats.pattern import PATTERN, with_fields
from eartune.data_io.tables.columns import COLUMNS
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.spelling import respell
from eartune.data_io.tables.table import write_csv

# In order of precedence, for a source that looks like several.
FORMATS = {
    "kaldi": kaldi.KALDI,
    "textgrid": textgrid.TEXTGRID,
    "elan": elan.ELAN,
    "stm": nist.STM,
    "rttm": nist.RTTM,
    "ctm": nist.CTM,
    "ctm-words": nist.CTM_WORDS,
    "iemocap": iemocap.IEMOCAP,
    "audacity": audacity.AUDACITY,
    "opensmile-arff": smile.ARFF,
    "opensmile-csv": smile.CSV,
    "audformat": audformat.AUDFORMAT,
    "pattern": PATTERN,
    "emodb": acted.EMODB,
    "ravdess": acted.RAVDESS,
    "crema-d": acted.CREMA_D,
    "folders": folders.FOLDERS,
}
_LEADING = ("file", "name", "label", "speaker", "start", "end", "channel", "text", "split")


@dataclass(frozen=True)
class Imported:
    """What an import wrote: the manifest's `path`, the source's `format` and how many `rows`."""

    path: Path
    format: str
    rows: int
    classes: dict[str, int]
    """The number of rows with each label."""
    speakers: list[str]
    notes: list[str]
    features: list[str]
    """For a feature table, the columns that hold features."""


def import_corpus(
    source: str | Path,
    output: str | Path = "manifest.csv",
    *,
    format: str | None = None,
    pattern: str | None = None,
    tiers: str | Sequence[str] = (),
    audio: str | Path | None = None,
    label: str | None = None,
    speaker: str | None = None,
    keep_unlabelled: bool = False,
    overwrite: bool = False,
) -> Imported:
    """Write a manifest for a file of labels, a folder of them, or a folder of audio.

    Args:
        source: The file, or a folder that is searched at any depth.
        output: The CSV file to write.
        format: The source's format, such as "textgrid". By default it is recognised.
        pattern: Takes columns from file names, as `{speaker}_{label}_*.wav` does.
        tiers: The TextGrid or ELAN tiers, or the audformat tables, to read.
        audio: The folder in which to look for the recordings.
        label: The column to use as the label.
        speaker: The column to use as the speaker.
        keep_unlabelled: Whether to keep the rows that have no label.
        overwrite: Whether an existing output file may be replaced.

    Returns:
        What was written, with notes on what was left out.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "talk.txt").write_text("0.5\\t2.0\\tlaughter")
    ...     import_corpus(folder, Path(folder, "manifest.csv")).classes
    {'laughter': 1}
    """
    source = Path(source).expanduser()
    output = Path(output).expanduser()
    audio = Path(audio).expanduser() if audio else None
    tiers = [tiers] if isinstance(tiers, str) else tiers
    _check_paths(source, output, audio, overwrite)
    # Not resolved to its end: a file's own name counts, and it may be a link into a data store.
    place = source.resolve() if source.is_dir() else source.parent.resolve() / source.name
    job = Job(place, pattern, tiers, audio.resolve() if audio else None)
    # What an earlier import wrote into the folder is no part of it.
    job.files = [path for path in job.files if path != output.parent.resolve() / output.name]
    name, paths = _recognise(job, format)
    if tiers and not FORMATS[name].has_tiers:
        raise InputError(f"--tier does not apply to the format {name}")
    rows = FORMATS[name].read(job, paths)
    if rows.empty:
        raise InputError(" ".join([f"{source} has nothing to import as {name}.", *job.notes]))
    if "file" in rows or job.features:
        if pattern:
            rows = with_fields(job, rows, rows["file" if "file" in rows else "name"], pattern)
        rows = _with_roles(rows, {"label": label, "speaker": speaker}, job.features)
        rows = _manifest(job, rows, output.parent.resolve(), keep_unlabelled)
    try:
        write_csv(rows, output)
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}") from error
    typed_labels = _filled(rows, "label")
    labels = respell(typed_labels)
    classes = {text: int(count) for text, count in labels.value_counts().sort_index().items()}
    speakers = sorted(set(respell(_filled(rows, "speaker"))))
    notes = job.notes + label_notes(typed_labels, labels)
    return Imported(output, name, len(rows), classes, speakers, notes, job.features)


def _check_paths(source: Path, output: Path, audio: Path | None, overwrite: bool) -> None:
    if not source.exists():
        raise InputError(f"{source} does not exist")
    if source.is_file() and not source.stat().st_size:
        raise InputError(f"{source} is empty")
    if audio and not audio.is_dir():
        raise InputError(f"{audio} is not a folder")
    if output.is_dir() or output.suffix.casefold() != ".csv":
        raise InputError(f"the output is a CSV file: give a name like manifest.csv, not {output}")
    if output.exists() and output.samefile(source):
        raise InputError(f"{output} is the source itself; give another output")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists; give another output, or --force to replace it")


def _recognise(job: Job, wanted: str | None) -> tuple[str, list[Path]]:
    if wanted:
        name = wanted.strip().casefold()
        if name not in FORMATS:
            raise InputError(f"unknown format {wanted}{suggestion(wanted, FORMATS)}")
        if paths := [job.source] if job.source.is_file() else FORMATS[name].find(job):
            return name, paths
        hint = "; it needs --pattern" if name == "pattern" and not job.pattern else ""
        raise InputError(f"{job.source} holds nothing in the format {name}{hint}")
    found = {name: paths for name, form in FORMATS.items() if (paths := form.find(job))}
    if not found:
        sentences = [f"{job.source} is in no format that Eartune recognises."]
        if job.audio_files:
            sentences.append(
                "For labels in file names, give --pattern, such as '{speaker}_{label}_*.wav'."
            )
        raise InputError(" ".join([*sentences, f"--format takes {', '.join(FORMATS)}"]))
    name, paths = next(iter(found.items()))
    if others := [other for other in found if found[other] != paths and other != "ctm-words"]:
        job.notes.append(f"It could also be read as {', '.join(others)}: choose with --format.")
    return name, paths


def _with_roles(
    rows: pd.DataFrame, named: dict[str, str | None], features: Sequence[str]
) -> pd.DataFrame:
    """The rows with `label` and `speaker` taken from the named columns, or the usual ones."""
    known = {header_key(name): name for name in rows.columns.difference(features, sort=False)}
    result = rows.copy(deep=False)
    for role, name in named.items():
        if name and header_key(name) not in known:
            hint = suggestion(name, known.values())
            raise InputError(f"there is no column {name} to use as the {role}{hint}")
        usual = [known[key] for key in map(header_key, COLUMNS[role]) if key in known]
        if role == "label" and len(usual) > 1 and not (name or role in known):
            raise InputError(f"the label could be {' or '.join(usual)}; choose with --label")
        column = known.get(header_key(name or role)) or next(iter(usual), role)
        if column != role:
            if role in rows and role not in named.values():
                result[f"original_{role}"] = rows[role]
            result[role] = rows[column].astype("str")
            if column not in _LEADING:
                result = result.drop(columns=column, errors="ignore")
    return result


def _manifest(job: Job, rows: pd.DataFrame, folder: Path, keep_unlabelled: bool) -> pd.DataFrame:
    """The rows as they are written, with notes on what a study would stumble over."""
    labelled = _filled(rows, "label").index
    others = [name for name in rows if name not in _LEADING]
    if labelled.empty:
        rows = rows.assign(label="")
        job.notes.append(
            "No row has a label: fill that column, or name another with --label or --pattern."
        )
    elif len(labelled) < len(rows) and not keep_unlabelled:
        count = len(rows) - len(labelled)
        job.notes.append(f"Left out rows with no label ({count}); --keep-unlabelled keeps them.")
        rows = rows.loc[labelled]
    if _filled(rows, "speaker").empty:
        job.notes.append(
            "No speakers are known, so splits cannot keep them apart; "
            "take them from --pattern or --speaker if you can."
        )
    elif unknown := len(rows) - len(_filled(rows, "speaker")):
        job.notes.append(f"Some rows ({unknown}) have no speaker, which a study will ask for.")
    elif rows["speaker"].equals(rows["label"]):
        job.notes.append("The label is the speaker, so split by another column with --speaker.")
    if "end" in rows and "start" in rows and (empty := (rows["end"] == rows["start"]).sum()):
        job.notes.append(f"Some rows ({empty}) end where they start, and so hold no audio.")
    if "file" in rows and not job.features:
        relative = {file: _relative(file, folder) for file in rows["file"].unique()}
        if absent := [relative[file] for file in relative if file in job.recordings.absent]:
            job.notes.append(
                f"Audio not found for {len(absent)} of {len(relative)} recordings: {some(absent)}. "
                "Put it there, or name its folder with --audio."
            )
        rows = rows.assign(file=rows["file"].map(relative))
    features = set(job.features)
    leading = [name for name in _LEADING if name in rows]
    described = leading + [name for name in others if name not in features]
    kept = [name for name in described if name == "label" or not _filled(rows, name).empty]
    return rows[[*kept, *job.features]]


def _filled(rows: pd.DataFrame, column: str) -> pd.Series:
    if column not in rows:
        return pd.Series([], dtype="str")
    return rows[column][rows[column].notna() & (rows[column] != "")]


def _relative(file: str, folder: Path) -> str:
    with suppress(ValueError):  # Windows has no relative path to another drive
        file = os.path.relpath(file, folder)
    return file.replace(os.sep, "/")
