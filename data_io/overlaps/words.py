"""words.csv: when each word of a dialogue was said."""

from pathlib import Path

from eartune.data_io.overlaps.columns import DIALOGUE, SPEAKER, TIMES, Names, read_spans, require
from eartune.data_io.overlaps.cutting import Speech, Word
from eartune.data_io.tables.headers import header_key
from eartune.data_io.tables.table import Table, read_table

COLUMNS = {**DIALOGUE, **SPEAKER, **TIMES, "word": ("token", "text")}
LONGEST_USUAL_WORD = 10.0

Words = dict[str, dict[str, Speech]]
"""By dialogue, then by speaker."""


def read_words(path: Path, names: Names) -> tuple[Words, Table]:
    """The words, and the table with its problems, for the caller to raise with its own."""
    table = read_table(path, COLUMNS, required=list(COLUMNS))
    names.unify(table)
    named = table.cells[require(table, ["dialogue", "speaker"])]
    spans = read_spans(table, longest=LONGEST_USUAL_WORD, instants=True)
    # Aligners write a pause as an interval with no word.
    spoken = spans.join(
        named.loc[named["word"] != "", ["dialogue", "speaker", "word"]], how="inner"
    )
    words: Words = {}
    # A speaker whose rows are all at fault is still known: their overlaps need no second error.
    spellings: dict[tuple[str, str], str] = {}
    for row, dialogue, speaker in named[["dialogue", "speaker"]].drop_duplicates().itertuples():
        words.setdefault(dialogue, {})[speaker] = Speech()
        # A stray full stop would make a third speaker, and take their words from the overlaps.
        if (twin := spellings.setdefault((dialogue, header_key(speaker)), speaker)) != speaker:
            table.problems.append((row, f"{dialogue} has both {twin} and {speaker} as speakers"))
    for (dialogue, speaker), rows in spoken.groupby(["dialogue", "speaker"]):
        fields = (rows["start"], rows["end"], rows["word"], rows.index)
        words[dialogue][speaker] = Speech(map(Word, *(field.tolist() for field in fields)))
    return words, table
