"""Decoding a corpus once to find each example's identity, length and level."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import AudioError, read_clip
from eartune.data_io.corpora.memory import ClipFacts, ClipMemory, clip_stamps
from eartune.data_io.corpus import Clip, Corpus, Floats
from eartune.data_io.errors import Problem, raise_problems

Progress = Callable[[int, int], None]

DIGITAL_SILENCE = -200.0
"""The `level` of a clip whose samples are all equal."""
_FULL_SCALE = 0.98  # μ-law's largest value
_SAVED_EVERY = 500
_THREADS = 8


def survey(
    corpus: Corpus,
    memory: Path,
    progress: Progress | None = None,
    *,
    problems: Sequence[Problem] = (),
) -> Corpus:
    """The corpus with the columns that `Corpus` lists for this function.

    Only clips that `memory` does not know are decoded; `progress` is told how many are done, and
    their total. `problems` found earlier are raised together with those of the audio.
    """
    clips_of_examples = corpus.examples["clips"].tolist()
    all_clips = [clip for clips in clips_of_examples for clip in clips]
    facts, faults = _measure_all(all_clips, ClipMemory(memory), progress)
    raise_problems(corpus.source, [*problems, *_audio_problems(corpus, faults)])

    counts = np.fromiter(map(len, clips_of_examples), np.intp, len(corpus))
    firsts = np.cumsum(counts) - counts
    has_audio = counts > 0
    added: dict[str, object] = {}
    for column in ("seconds", "level", "clipped", "rate"):
        values = np.full(len(corpus), np.nan)
        if facts:
            # An example of several clips takes the largest of their values.
            clip_values = np.array([getattr(clip, column) for clip in facts], float)
            values[has_audio] = np.maximum.reduceat(clip_values, firsts[has_audio])
        added[column] = values
    keys = [clip.key for clip in facts]
    added["clip_keys"] = [
        tuple(keys[first : first + count])
        for first, count in zip(firsts.tolist(), counts.tolist(), strict=True)
    ]
    corpus = replace(corpus, examples=corpus.examples.assign(**added))
    return replace(corpus, examples=corpus.examples.assign(key=_example_keys(corpus)))


def clip_key(signal: Floats, rate: int) -> str:
    """A digest of decoded audio, the same for a WAV file and its FLAC copy."""
    digest = hashlib.sha256(f"{rate}:".encode())
    digest.update(np.ascontiguousarray(signal, "<f4").data)
    return digest.hexdigest()[:32]


def _audio_problems(corpus: Corpus, faults: dict[Clip, str]) -> list[Problem]:
    if not faults:
        return []
    examples = zip(corpus.places(), corpus.examples["name"], corpus.examples["clips"], strict=True)
    return [
        (place, f"{name if len(clips) == 1 else clip.file} {faults[clip]}")
        for place, name, clips in examples
        for clip in clips
        if clip in faults
    ]


def _measure_all(
    clips: list[Clip], memory: ClipMemory, progress: Progress | None
) -> tuple[list[ClipFacts], dict[Clip, str]]:
    """The facts of the clips that can be read, in order, and what is wrong with the others."""
    stamps = clip_stamps(clips)
    known = memory.recall(stamps) if stamps else {}
    pairs = zip(stamps, clips, strict=True)
    unknown = list({stamp: clip for stamp, clip in pairs if stamp not in known}.items())
    faults: dict[Clip, str] = {}
    with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as pool:
        for first in range(0, len(unknown), _SAVED_EVERY):
            batch = dict(unknown[first : first + _SAVED_EVERY])
            measured = {}
            results = zip(batch, pool.map(_measure, batch.values()), strict=True)
            try:
                for done, (stamp, result) in enumerate(results, first + 1):
                    if isinstance(result, str):
                        faults[batch[stamp]] = result
                    else:
                        measured[stamp] = result
                    if progress:
                        progress(done, len(unknown))
            except BaseException:
                pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the whole batch
                raise
            finally:
                memory.remember(measured)
            known.update(measured)
    return [known[stamp] for stamp in stamps if stamp in known], faults


def _measure(clip: Clip) -> ClipFacts | str:
    try:
        signal, rate = read_clip(clip)
    except AudioError as error:
        return error.reason
    level = DIGITAL_SILENCE
    if signal.min() < signal.max():
        level = max(10 * math.log10(signal.var(dtype=np.float64)), DIGITAL_SILENCE + 1)
    clipped = np.count_nonzero(np.abs(signal) >= _FULL_SCALE) / len(signal)
    return ClipFacts(clip_key(signal, rate), len(signal) / rate, level, float(clipped), rate)


def _example_keys(corpus: Corpus) -> pd.Series:
    """Equal keys mean a duplicate. Silence and texts recur by nature, so they are numbered."""
    examples = corpus.examples
    groups = examples["group"].tolist()
    audible = (examples["level"] > DIGITAL_SILENCE).to_numpy()
    if corpus.values.shape[1]:
        values = corpus.values.sort_index(axis=1).to_numpy("<f4")
        return pd.Series(
            [_digest((row.tobytes(), group)) for row, group in zip(values, groups, strict=True)],
            dtype="str",
        )
    keys = pd.Series(list(map(_digest, examples["clip_keys"].tolist())), dtype="str")
    if "key" in examples:
        return keys.where(audible, examples["key"])
    if not audible.all():
        rest = examples[~audible]
        content = zip(rest["clip_keys"], rest["texts"], rest["group"].tolist(), strict=True)
        # Examples that only their label tells apart are interchangeable, so it may break the tie.
        twins = pd.DataFrame(
            {
                "content": list(map(_digest, content)),
                "split": rest["split"],
                "name": rest["name"].where(rest["level"].notna(), ""),
                "label": rest["label"],
            }
        )
        number = twins.sort_values(list(twins)).groupby("content").cumcount().sort_index()
        numbered = zip(twins["content"].tolist(), number.tolist(), strict=True)
        keys[~audible] = list(map(_digest, numbered))
    return keys


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]
