"""Looking for speakers in the file names of a corpus that has no speaker column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import pandas as pd

from eartune.data_io.corpus import Corpus
from eartune.data_io.name_patterns import compile_pattern
from eartune.data_io.tables.spelling import canonical

FEWEST_SPEAKERS = 3
"""Fewer could not fill train, dev and test."""
_SEPARATORS = re.compile(r"([-_., ]+)")
_PERSON = re.compile(r"speaker|spkr?|actor|subj(ect)?|participant|patient|talker|child|baby")


@dataclass(frozen=True)
class SpeakerPattern:
    """A pattern that takes a plausible speaker from every file name."""

    pattern: str
    speakers: list[str]


def find_speaker_pattern(corpus: Corpus) -> SpeakerPattern | None:
    """The likeliest place of the speaker in the corpus's file names, if any is plausible.

    A plausible field recurs, does not just repeat the label, and does not just number the files.
    """
    if not corpus.examples["clips"].iloc[0]:
        return None
    files = corpus.examples.drop_duplicates("name")
    names = [name.replace("\\", "/") for name in files["name"]]
    plausible = []
    for pattern in dict.fromkeys(_candidates(names)):
        expression = compile_pattern(pattern)
        matches = [match for name in names if (match := expression.search(name))]
        if len(matches) < len(names):
            continue
        speakers = pd.Series([match["speaker"] for match in matches], files.index)
        if _may_be_speakers(speakers, files["label"]):
            plausible.append(SpeakerPattern(pattern, sorted(speakers.unique())))
    # Numbers that count up from 0 or 1 are more often takes or sentences than people.
    return min(plausible, key=lambda found: _counts_up(found.speakers), default=None)


def _candidates(names: Sequence[str]) -> Iterator[str]:
    """Patterns after the form of the first name, the likeliest first."""
    stems = [PurePosixPath(name).stem for name in names]
    pieces = _SEPARATORS.split(stems[0])
    words = pieces[::2]
    separators = pieces[1::2]
    followers = [
        (word, f"*{word}{separator}{{speaker:word}}*")
        for word, separator in zip(words, separators, strict=False)
        if word.isalpha() and all(word + separator in stem for stem in stems)
    ]
    yield from (pattern for word, pattern in followers if _PERSON.fullmatch(word.casefold()))
    for position in range(len(words) if separators else 0):
        before = "".join(f"*{separator}" for separator in separators[:position])
        after = f"{separators[position]}*" if position < len(separators) else ""
        yield f"{before}{{speaker}}{after}"
    yield from (pattern for _, pattern in followers)
    # In names such as 03a01Fa or S07T12, the speaker ends where the first digits do.
    if leading := re.match(r"[^\W\d_]*\d+(?=[^\W\d_])", stems[0]):
        yield f"{{speaker:{len(leading[0])}}}*"
    yield "{speaker}/*"


def _may_be_speakers(speakers: pd.Series, labels: pd.Series) -> bool:
    count = speakers.nunique()
    if not FEWEST_SPEAKERS <= count <= len(speakers) / 2:
        return False
    pairs = pd.DataFrame({"speaker": speakers.map(canonical), "label": labels}).drop_duplicates()
    repeats_label = len(pairs) == count <= labels.nunique()
    numbers_files = len(pairs) == len(speakers) and _counts_up(speakers.unique().tolist())
    return not repeats_label and not numbers_files


def _counts_up(values: Sequence[str]) -> bool:
    return all(value.isdecimal() for value in values) and max(map(int, values)) <= len(values)
