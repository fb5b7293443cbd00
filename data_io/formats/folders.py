"""A folder for each class, with or without train, dev and test folders around them."""

from pathlib import Path

import pandas as pd

from eartune.data_io.corpora.manifest import PART_NAMES
from eartune.data_io.errors import InputError, some
from eartune.data_io.formats.job import Format, Job
from eartune.data_io.formats.pattern import audio_files


def _find(job: Job) -> list[Path]:
    files = audio_files(job)
    return files if len({path.parent for path in files}) > 1 else []


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    below = (path.relative_to(job.source).parts[:-1] for path in paths)
    places = [tuple(f for f in place if f.casefold() not in PART_NAMES) for place in below]
    # A folder that every file is in, such as wav/, says nothing.
    common = set.intersection(*(set(place) for place in {*places} - {()} or [()]))
    places = [tuple(folder for folder in place if folder not in common) for place in places]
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
    splits = map(job.split_of, paths)
    labels = [place[0] if place else "" for place in places]
    return pd.DataFrame({"file": map(str, paths), "label": labels, "split": splits})


FOLDERS = Format(_find, _read)
