import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eartune.data_io.synthetic import addressee, dialogues
from eartune.data_io.synthetic.speech import Manner, Voice, speak


def uar(values, labels, groups):
    """Of a linear model, on speakers or dialogues that it has not seen."""
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    scores = cross_val_score(
        model, values, labels, groups=groups, cv=GroupKFold(3), scoring="balanced_accuracy"
    )
    return scores.mean()


def spectrum(samples):
    frames = samples[: len(samples) // 32 * 32].reshape(-1, 32) * np.hanning(32)
    power = (abs(np.fft.rfft(frames)) ** 2).sum(axis=0)
    return np.log(power / power.sum())


@pytest.mark.parametrize(("pitch", "rate"), [(110, 8000), (210, 16000)])
def test_speech_has_the_speakers_pitch(pitch, rate):
    speech = speak(Voice(pitch, 1.0), Manner(0, 0, 0), [0.3] * 5, rate, np.random.default_rng(0))
    middle = speech[int(0.7 * rate) : int(0.8 * rate)]
    correlation = np.correlate(middle, middle, "full")[len(middle) - 1 :]
    period = rate // 300 + correlation[rate // 300 : rate // 70].argmax()
    assert len(speech) == 1.5 * rate
    assert rate / period == pytest.approx(pitch, rel=0.03)


@pytest.mark.parametrize(
    ("corpus", "size"),
    [(addressee, {"speakers": 2, "clips": 2}), (dialogues, {"dialogues": 2, "overlaps": 2})],
)
def test_the_seed_decides_every_byte(tmp_path, corpus, size):
    def written(name, seed):
        corpus.write_corpus(tmp_path / name, seed=seed, **size)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert written("a", 1) == written("b", 1) != written("c", 2)


def test_the_addressee_shows_in_the_voice_but_not_in_length_or_level(tmp_path):
    manifest = pd.read_csv(addressee.write_corpus(tmp_path))
    clips = [soundfile.read(tmp_path / file)[0] for file in manifest.file]
    assert manifest.groupby(["speaker", "label"]).size().tolist() == [8] * 24
    assert all(0.9 < len(clip) / 16000 < 2.1 and abs(clip).max() < 0.99 for clip in clips)
    assert uar([spectrum(clip) for clip in clips], manifest.label, manifest.speaker) > 0.75
    shortcuts = [(len(clip), np.log(clip.std())) for clip in clips]
    assert uar(shortcuts, manifest.label, manifest.speaker) < 0.62


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    folder = dialogues.write_corpus(tmp_path_factory.mktemp("calls"), dialogues=12, overlaps=30)
    names = ("overlaps", "words", "recordings")
    return folder, *(pd.read_csv(folder / f"{name}.csv") for name in names)


def test_the_words_overlap_just_where_the_overlaps_are(calls):
    _, overlaps, words, _ = calls
    ticks = np.arange(0.0005, words.end.max(), 0.01)

    def covering(rows):
        return ((rows.start.values < ticks[:, None]) & (ticks[:, None] < rows.end.values)).sum(1)

    spoken, labelled = (table[table.dialogue == "call002"] for table in (words, overlaps))
    assert np.array_equal(covering(spoken) == 2, covering(labelled) == 1)
    assert (overlaps.label == "competitive").mean() == pytest.approx(0.3, abs=0.06)


def test_each_overlap_shows_its_class_in_sound_or_words_and_never_both(calls):
    folder, overlaps, words, recordings = calls
    audio = {file: soundfile.read(folder / file)[0] for file in set(recordings.file)}
    channels = {
        (r.dialogue, r.speaker): audio[r.file][:, r.channel] for r in recordings.itertuples()
    }
    clips = [
        channels[row.dialogue, row.overlapper][int(row.start * 8000) : int(row.end * 8000)]
        for row in overlaps.itertuples()
    ]
    sound = np.array([[len(clip), np.log(clip.std()), *spectrum(clip)] for clip in clips])
    first = overlaps.merge(words.rename(columns={"speaker": "overlapper"}).drop(columns="end"))
    text = pd.get_dummies(first.word).to_numpy(float)
    for cue, telling, silent in (("sound", sound, text), ("words", text, sound)):
        rows = overlaps[overlaps.cue == cue]
        assert uar(telling[rows.index], rows.label, rows.dialogue) > 0.95
        assert uar(silent[rows.index], rows.label, rows.dialogue) < 0.62
