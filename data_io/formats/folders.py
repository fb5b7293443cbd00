"""A folder for each class, with or without train, dev and test folders around them."""

import re
from pathlib import Path

import pandas as pd

from eartune.data_io.errors import InputError, some
from eartune.data_io.formats.job import Format, Job
from eartune.data_io.tables.part_names import PART_NAMES

_NUMBERED_GROUP = re.compile(
    r"(fold|cv|split|part|batch|chunk|shard|dis[ck]|ses|session|speaker|spkr?|actor|subject"
    r"|participant|patient)[\W_]*\d+",
    re.IGNORECASE,
)


def _find(job: Job) -> list[Path]:
    files = job.audio_files
    return files if len({path.parent for path in files}) > 1 else []


def _telling_folders(job: Job, paths: list[Path]) -> list[tuple[str, ...]]:
    """The folders above each file, but for those of parts and those that hold every file."""
    places = [
        tuple(
            name
            for name in path.relative_to(job.source).parts[:-1]
            if name.casefold() not in PART_NAMES
        )
        for path in paths
    ]
    distinct = [set(place) for place in set(places) if place]
    common = set.intersection(*distinct) if distinct else set()
    return [tuple(name for name in place if name not in common) for place in places]


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    places = _telling_folders(job, paths)
    if deep := next((place for place in places if len(place) > 1), None):
        raise InputError(
            f"{job.source} has folders within folders, such as {'/'.join(deep)}; say which is the "
            "class, as in --pattern '{speaker}/{label}/*' or --pattern '{label}/{speaker}/*'"
        )
    if not any(places):
        raise InputError(
            f"{job.source} has no folder for each class; if the labels are in the file names "
            f"({some([path.name for path in paths])}), give --pattern '{{speaker}}_{{label}}_*'"
        )
    labels = [place[0] if place else "" for place in places]
    classes = sorted(set(labels) - {""})
    if all(map(_NUMBERED_GROUP.fullmatch, classes)):
        raise InputError(
            f"the folders of {job.source} ({some(classes)}) look like folds, sessions or speakers, "
            "not classes. Start from the corpus's table of labels, or take them from names such "
            f"as {paths[0].name} with a pattern like --pattern '{{fold}}/*-{{label}}-*'. "
            "If the folders are the classes, give --pattern '{label}/*'"
        )
    job.note_skipped_files()
    splits = map(job.split_of, paths)
    return pd.DataFrame({"file": map(str, paths), "label": labels, "split": splits})


FOLDERS = Format(_find, _read)
