"""The figures of docs/overlaps.md: python benchmarks/overlap_data.py DATA [PART ...]

DATA holds ami-overlaps and harper-valley-call. Times are CPU seconds on one core.
"""

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from eartune.data_io.alignment import align
from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip
from eartune.data_io.overlaps import OverlapOptions, find_overlaps, read_overlaps
from eartune.data_io.overlaps.live import OverlapFinder
from eartune.features.overlap_acoustic import OverlapAcoustic

RATE = 8000
OFFSET = 2.051
LENGTH = 75  # seconds: the call, and room to shift it
EDGES = ["start", "end"]
WHOLE = OverlapOptions()
LIVE_BLOCK = RATE // 50


@contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.process_time()
    yield
    print(f"{what}: {time.process_time() - began:.2f} CPU s")


def write_call(
    data: Path, folder: Path, shift: int = 0, repeats: int = 1, noise: float = 0, leak: float = 0
) -> pd.DataFrame:
    """The Harper Valley call as call.wav, with the agent `shift` seconds late; and its words."""
    source = data / "harper-valley-call"
    both = np.zeros((LENGTH * RATE, 2), np.float32)
    for channel, (speaker, offset) in enumerate((("caller", 0), ("agent", OFFSET + shift))):
        signal = soundfile.read(source / f"{speaker}.wav")[0]
        both[round(offset * RATE) :][: len(signal), channel] = signal
    both += leak * np.roll(both[:, ::-1], RATE // 100, axis=0)
    both += np.random.default_rng(0).normal(0, noise, both.shape)
    soundfile.write(folder / "call.wav", np.tile(both, (repeats, 1)), RATE)
    (folder / "recordings.csv").write_text(
        "dialogue,speaker,file,channel\ncall,caller,call.wav,0\ncall,agent,call.wav,1\n"
    )
    words = pd.read_csv(source / "words.csv").assign(dialogue="call")
    words.loc[words["speaker"] == "agent", EDGES] += shift
    words = pd.concat([words.assign(**(words[EDGES] + n * LENGTH)) for n in range(repeats)])
    words.round(3).to_csv(folder / "given.csv", index=False)
    return words.reset_index(drop=True)


def reading(data: Path, folder: Path) -> None:
    ami = data / "ami-overlaps"
    options = OverlapOptions(overlaps=ami / "overlaps.csv", words=ami / "words.csv")
    with timed("read AMI"):
        listed = read_overlaps("ami", options).examples["key"]
    with timed("find AMI's overlaps"):
        found = find_overlaps(ami / "words.csv", options).examples["key"]
    print(f"{len(found)} found, among them {listed.isin(found).sum()} of {len(listed)} listed")


def aligning(data: Path, folder: Path) -> None:
    for name, repeats in (("timed turns", 1), ("whole channels", 1), ("whole channels", 16)):
        given = write_call(data, folder, repeats=repeats)
        turn = (given["speaker"] != given["speaker"].shift()) | (given["start"].diff() > 5)
        fields = {"start": "min", "end": "max", "word": " ".join}
        turns = given.groupby(["dialogue", turn.cumsum().rename("turn"), "speaker"]).agg(fields)
        if name == "whole channels":
            turns = turns.groupby(["dialogue", "speaker"]).agg({"word": " ".join})
        turns.rename(columns={"word": "text"}).to_csv(folder / "turns.csv")
        output = folder / f"{name} {repeats}.csv"
        with timed(f"align {name}, {repeats} times over"):
            result = align(folder / "turns.csv", folder / "recordings.csv", output)
        found = pd.read_csv(output).sort_values(["speaker", "start"])
        given = given.sort_values(["speaker", "start"])
        print(f"  {result.words} of {len(given)} words")
        errors = np.abs(found[EDGES].to_numpy() - given[EDGES].to_numpy())
        print(
            f"  median error {np.median(errors):.3f} s, {np.mean(errors <= 0.1):.0%} within 0.1 s"
        )


def finding(data: Path, folder: Path, options: OverlapOptions = WHOLE) -> None:
    def overlaps(file: str) -> pd.DataFrame:
        found = find_overlaps(folder / file, options).columns
        return found.astype(dict.fromkeys(EDGES, float)).replace(
            {"left": "caller", "right": "agent"}
        )

    for line in ({}, {"noise": 0.002}, {"noise": 0.006}, {"leak": 0.03}, {"leak": 0.1}):
        write_call(data, folder, **line)
        unshifted = len(overlaps("call.wav"))
        expected = 0
        false = 0
        matches = []
        for shift in range(1, 21):
            write_call(data, folder, shift, **line)
            given = overlaps("given.csv")
            found = overlaps("call.wav")
            pairs = given.reset_index().merge(found.reset_index(), how="cross")
            pairs = pairs.query("start_x < end_y and start_y < end_x")
            expected += len(given)
            false += len(found) - pairs["index_y"].nunique()
            matches.append(pairs.drop_duplicates("index_x"))
        hits = pd.concat(matches)
        print(
            f"{line}: {unshifted} unshifted; {len(hits)} of {expected} found, {false} false, "
            f"{(hits['overlapper_x'] == hits['overlapper_y']).sum()} with the right roles, "
            f"median onset error {(hits['start_x'] - hits['start_y']).abs().median():.2f} s"
        )
    for repeats in (5, 48):
        write_call(data, folder, shift=4, repeats=repeats)
        tracemalloc.start()
        with timed(f"find in {repeats * LENGTH} s"):
            count = len(overlaps("call.wav"))
        print(f"  {count} overlaps, peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def live(data: Path, folder: Path) -> None:
    finding(data, folder, OverlapOptions(first=0.5))
    # With so short a `first`, each overlap is given as soon as it has been found.
    delays = []
    with timed(f"follow {5 * LENGTH} s live, in blocks of 20 ms"):
        for shift in range(4, 21, 4):
            write_call(data, folder, shift)
            samples = soundfile.read(folder / "call.wav", dtype="float32")[0].T
            finder = OverlapFinder(RATE, OverlapOptions(first=0.01))
            for end in range(LIVE_BLOCK, samples.shape[1], LIVE_BLOCK):
                heard = finder.feed(samples[:, end - LIVE_BLOCK : end])
                delays += [end / RATE - overlap.start for overlap in heard]
    print(f"  {len(delays)} found after {np.median(delays):.2f} s, at most {max(delays):.2f} s")


def extracting(data: Path, folder: Path) -> None:
    words = write_call(data, folder)
    extractor = OverlapAcoustic()
    extractor.extract(np.zeros(RATE, np.float32))
    with timed(f"read and extract {5 * len(words)} clips of 1.1 s"):
        for word in 5 * list(words.itertuples()):
            channel = int(word.speaker == "agent")
            clip = Clip(str(folder / "call.wav"), word.start - 0.2, word.start + 0.9, channel)
            extractor.extract(read_clip(clip, RATE)[0])


if __name__ == "__main__":
    for part in (reading, aligning, finding, live, extracting):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(sys.argv[1]), Path(scratch))
