"""overlaps.csv: labelled overlaps, checked against their words and recordings."""

from collections.abc import Iterator, Mapping

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, suggestion
from eartune.data_io.overlaps.columns import DIALOGUE, TIMES, Names, raise_all, read_spans, require
from eartune.data_io.overlaps.cutting import Span
from eartune.data_io.overlaps.examples import Overlap, make_corpus
from eartune.data_io.overlaps.options import OverlapOptions
from eartune.data_io.overlaps.recordings import Recordings, read_recordings
from eartune.data_io.overlaps.words import Words, read_words
from eartune.data_io.tables.part_names import read_parts
from eartune.data_io.tables.table import read_table

COLUMNS = {
    **DIALOGUE,
    **TIMES,
    "overlapper": (),
    "overlappee": (),
    "label": ("class", "category"),
    "split": ("partition",),
}
FILLED = ["dialogue", "overlapper", "overlappee", "label"]
LONGEST_USUAL_OVERLAP = 15.0


def read_overlaps(name: str, options: OverlapOptions, renamed: Mapping[str, str] = {}) -> Corpus:
    """An example for each row of `options.overlaps`, whose headers `renamed` may give."""
    if options.overlaps is None or not (options.words or options.recordings):
        raise InputError(f"corpus {name} needs overlaps, with words or recordings or both")
    table = read_table(options.overlaps, COLUMNS, required=[*FILLED, *TIMES], renamed=renamed)
    names = Names()
    names.unify(table)
    words = word_table = recordings = recording_table = None
    if options.words:
        words, word_table = read_words(options.words, names)
    if options.recordings:
        recordings, recording_table = read_recordings(options.recordings, names)
    if table.cells.empty:
        table.problems.append((None, "it lists no overlaps"))
    named = table.cells[FILLED].assign(split=read_parts(table))[require(table, FILLED)]
    spans = read_spans(table, longest=LONGEST_USUAL_OVERLAP)
    rows = named.join(spans, how="inner").assign(row=lambda rows: rows.index)
    overlaps = list(map(Overlap, *(rows[field].tolist() for field in Overlap._fields)))

    # A track is also missing when its own row is at fault, which is reported there.
    complete = recording_table is None or not recording_table.problems
    unrecorded = [] if words is None or recordings is None else words.keys() - recordings.keys()
    for overlap in overlaps:
        faults = list(_timing_faults(overlap, recordings or {}))
        if complete:
            faults += _naming_faults(overlap, words, recordings, bool(unrecorded))
        table.problems += [(overlap.row, fault) for fault in dict.fromkeys(faults)]
    raise_all(table, word_table, recording_table)
    return make_corpus(name, options.overlaps, overlaps, table.cells, words, recordings, options)


def _timing_faults(overlap: Overlap, recordings: Recordings) -> Iterator[str]:
    tracks = recordings.get(overlap.dialogue, {})
    span = Span(overlap.start, overlap.end)
    for speaker in (overlap.overlapper, overlap.overlappee):
        if speaker in tracks and (fault := tracks[speaker].outside(span)):
            yield fault


def _naming_faults(
    overlap: Overlap, words: Words | None, recordings: Recordings | None, stray_dialogues: bool
) -> Iterator[str]:
    dialogue = overlap.dialogue
    known = (words or {}) if recordings is None else recordings
    kind = "words" if recordings is None else "recordings"
    if overlap.overlapper == overlap.overlappee:
        yield f"overlapper and overlappee are both {overlap.overlapper}"
    if dialogue not in known:
        yield f"dialogue {dialogue} is not in the {kind}{suggestion(dialogue, known)}"
        return
    # A recorded speaker or dialogue may have no words, unless these stand under another name.
    if words is not None and dialogue not in words and stray_dialogues:
        yield f"dialogue {dialogue} is not in the words{suggestion(dialogue, words)}"
    transcribed = (words or {}).get(dialogue, {})
    strays = transcribed.keys() - known[dialogue].keys()
    for speaker in (overlap.overlapper, overlap.overlappee):
        if speaker not in known[dialogue]:
            hint = suggestion(speaker, known[dialogue])
            yield f"unknown speaker: {speaker} is not in the {kind} of {dialogue}{hint}"
        elif speaker not in transcribed and strays:
            hint = suggestion(speaker, strays)
            yield f"unknown speaker: {speaker} is not in the words of {dialogue}{hint}"
