"""Working out how a table's cells make the names of the audio files near it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import permutations
from pathlib import Path

import pandas as pd

from eartune.data_io.corpora.audio_files import fill_template, indexes_near
from eartune.data_io.paths import loose_name
from eartune.data_io.tables.table import Table

_SAMPLED_ROWS = 200
_FOUND_SHARE = 0.8
_MOST_COLUMNS = 8
_MOST_NUMBERS = 3
_MOST_FORMS = 10


def find_template(table: Table, audio: Path | None = None) -> str | None:
    """The template under which most rows name a nearby file, each its own, if there is one.

    The files are sought in the `audio` folder if that is given.
    """
    cells = table.cells.iloc[:: max(len(table.cells) // _SAMPLED_ROWS, 1)]
    # A label that is also a file's name is no reason to think that the file is the row's.
    cells = cells.drop(columns=["label", "split", "start", "end"], errors="ignore")
    sample = Table(table.path, cells.rename(columns=table.headers))
    for index in indexes_near(table.path, audio):
        stems = sorted({path.stem for paths in index.by_stem.values() for path in paths})
        known = set(map(loose_name, stems))
        candidates = [*_around_one_cell(sample.cells, stems), *_from_numbers(sample.cells, stems)]
        merits = {}
        for template in dict.fromkeys(candidates):
            names = fill_template(sample, template).map(loose_name)
            found = names[names.isin(known)]
            if len(found) >= _FOUND_SHARE * len(names) and 2 * found.nunique() >= len(found):
                merits[template] = (len(found), found.nunique(), _telling_names(template))
        if merits:
            return max(merits, key=merits.__getitem__)
    return None


def _around_one_cell(cells: pd.DataFrame, stems: Collection[str]) -> Iterator[str]:
    """Such as `{id}_AUDIO`, from the files whose names hold a cell of the first rows."""
    for column in cells.nunique().nlargest(_MOST_COLUMNS).index:
        for cell in filter(None, cells[column].head(3)):
            holding = sorted((stem for stem in stems if cell in stem), key=len)
            yield from (stem.replace(cell, f"{{{column}}}") for stem in holding[:_MOST_FORMS])


def _from_numbers(cells: pd.DataFrame, stems: Collection[str]) -> Iterator[str]:
    """Such as `dia{a}_utt{b}`, by trying the columns of whole numbers in each place."""
    columns = [name for name in cells if cells[name].str.isdecimal().all()][:_MOST_COLUMNS]
    forms = Counter(tuple(re.split(r"\d+", stem)) for stem in stems)
    for (first, *others), _ in forms.most_common(_MOST_FORMS):
        if 0 < len(others) <= _MOST_NUMBERS:
            for chosen in permutations(columns, len(others)):
                pieces = (f"{{{name}}}{text}" for name, text in zip(chosen, others, strict=True))
                yield first + "".join(pieces)


def _telling_names(template: str) -> int:
    """How many fields follow the start of their own name, as in `dia{Dialogue_ID}`."""
    fields = re.findall(r"([a-z]+)[_-]?\{([^}]+)\}", template.casefold())
    return len([name for prefix, name in fields if name.startswith(prefix)])
