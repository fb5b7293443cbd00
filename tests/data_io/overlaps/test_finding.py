import numpy as np
import pandas as pd
import pytest
import soundfile

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.errors import InputError
from eartune.data_io.overlaps import OverlapOptions, find_overlaps, read_overlaps
from eartune.data_io.overlaps.live import OverlapFinder
from eartune.data_io.overlaps.live_activity import RunningPercentile
from eartune.data_io.synthetic.dialogues import write_corpus

OPTIONS = OverlapOptions()
RATE = 8000
TRUE_OFFSET = 2.051
SHIFT = 4.0
# Worked out from words.csv, with the agent's words 4 s later.
SHIFTED = [
    (12.89, 13.22, "caller", "agent"),
    (27.82, 28.33, "caller", "agent"),
    (29.12, 29.42, "caller", "agent"),
    (35.62, 36.09, "agent", "caller"),
    (42.49, 43.09, "caller", "agent"),
    (43.45, 44.32, "caller", "agent"),
]


@pytest.fixture
def harper(shared):
    return shared / "data" / "harper-valley-call"


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("calls"), dialogues=2, overlaps=6)


def shifted_words(harper, folder, shift):
    words = pd.read_csv(harper / "words.csv")
    words.loc[words["speaker"] == "agent", ["start", "end"]] += shift
    words.assign(dialogue="call").round(3).to_csv(folder / "words.csv", index=False)
    return folder / "words.csv"


def two_files(harper, folder, shift):
    (folder / "recordings.csv").write_text(
        f"dialogue,speaker,file,offset\ncall,caller,{harper}/caller.wav,0\n"
        f"call,agent,{harper}/agent.wav,{TRUE_OFFSET + shift}\n"
    )
    return folder / "recordings.csv"


def stereo(harper, folder, shift, gains=(1, 1), leak=0, noise=0):
    caller, agent = (soundfile.read(harper / f"{who}.wav")[0] for who in ("caller", "agent"))
    agent = np.r_[np.zeros(round((TRUE_OFFSET + shift) * RATE)), agent]
    both = np.c_[np.pad(caller, (0, len(agent) - len(caller))), agent]
    both += leak * np.roll(both[:, ::-1], 80, axis=0)
    both += np.random.default_rng(0).normal(0, noise, both.shape)
    soundfile.write(folder / "call.wav", both * gains, RATE, subtype="FLOAT")
    return folder / "call.wav"


def listed(corpus):
    found = corpus.columns.replace({"left": "caller", "right": "agent"})
    return [(float(a), float(b), *who) for _, a, b, *who in found.itertuples(index=False)]


def assert_near(found, expected, tolerance):
    assert [row[2:] for row in found] == [row[2:] for row in expected]
    np.testing.assert_allclose([r[:2] for r in found], [r[:2] for r in expected], atol=tolerance)


@pytest.mark.parametrize("call", [shifted_words, two_files, stereo])
def test_a_polite_call_has_no_overlaps(harper, tmp_path, call):
    corpus = find_overlaps(call(harper, tmp_path, 0), OPTIONS)
    assert len(corpus) == 0
    assert list(corpus.columns) == ["dialogue", "start", "end", "overlapper", "overlappee"]


@pytest.mark.parametrize(
    ("call", "tolerance"), [(shifted_words, 1e-9), (two_files, 0.1), (stereo, 0.1)]
)
def test_shifting_a_channel_gives_the_right_overlaps(harper, tmp_path, call, tolerance):
    assert_near(listed(find_overlaps(call(harper, tmp_path, SHIFT), OPTIONS)), SHIFTED, tolerance)


@pytest.mark.parametrize("line", [{"gains": (2, 0.02)}, {"noise": 0.002}, {"leak": 0.1}], ids=str)
def test_level_noise_and_cross_talk_neither_make_nor_hide_overlaps(harper, tmp_path, line):
    assert not listed(find_overlaps(stereo(harper, tmp_path, 0, **line), OPTIONS))
    found = listed(find_overlaps(stereo(harper, tmp_path, SHIFT, **line), OPTIONS))
    # Roles are not compared: when a soft first word is masked, the other speaker seems to be first.
    np.testing.assert_allclose([row[:2] for row in found], [row[:2] for row in SHIFTED], atol=0.2)


@pytest.mark.parametrize("swap", [False, True])
def test_words_find_their_own_channel_of_a_stereo_file(harper, tmp_path, swap):
    call = stereo(harper, tmp_path, SHIFT, gains=(1, 0.05))
    if swap:
        soundfile.write(call, soundfile.read(call)[0][:, ::-1], RATE)
    first = find_overlaps(call, OPTIONS, shifted_words(harper, tmp_path, SHIFT)).examples.iloc[0]
    assert first["texts"][0] == "hi"
    assert [clip.channel for clip in first["clips"]] == ([1, 0] if swap else [0, 1])


@pytest.mark.parametrize("settings", [{}, {"first": 0.3, "channels": "channel"}])
def test_found_overlaps_are_cut_as_labelled_ones_are(synthetic, settings):
    paths = {name: synthetic / f"{name}.csv" for name in ("overlaps", "words", "recordings")}
    options = OverlapOptions(**paths, **settings)
    found = find_overlaps(paths["recordings"], options, paths["words"]).examples
    same = ["name", "group", "clips", "texts"]
    pd.testing.assert_frame_equal(found[same], read_overlaps("calls", options).examples[same])
    assert set(found["label"]) == {""}


def test_reading_in_blocks_changes_nothing(synthetic, monkeypatch):
    whole = listed(find_overlaps(synthetic / "recordings.csv", OPTIONS))
    labelled = pd.read_csv(synthetic / "overlaps.csv").iloc[:, 1:5]
    assert_near(whole, list(labelled.itertuples(index=False)), 0.15)
    monkeypatch.setattr("eartune.data_io.overlaps.levels.BLOCK_SECONDS", 1)
    assert listed(find_overlaps(synthetic / "recordings.csv", OPTIONS)) == whole


def test_a_third_speaker_overlaps_each_of_the_others(tmp_path):
    rows = "m,a,0,2,x\nm,a,2.2,5,x\nm,b,1,4,x\nm,c,3,3.5,x\nm,c,4.95,6,brief"
    (tmp_path / "words.csv").write_text(f"dialogue,speaker,start,end,word\n{rows}")
    found = listed(find_overlaps(tmp_path / "words.csv", OPTIONS))
    assert found == [(1, 4, "b", "a"), (3, 3.5, "c", "a"), (3, 3.5, "c", "b")]


@pytest.mark.parametrize("level", [0, 0.05])
def test_silence_and_steady_noise_hold_no_overlap(tmp_path, level):
    noise = np.random.default_rng(0).normal(0, level, (6 * RATE, 2))
    soundfile.write(tmp_path / "call.wav", noise, RATE)
    assert len(find_overlaps(tmp_path / "call.wav", OPTIONS)) == 0


@pytest.mark.parametrize(("channels", "message"), [(1, "is mono"), (2, "the same sound")])
def test_a_mono_mix_is_refused(synthetic, tmp_path, channels, message):
    mix = soundfile.read(synthetic / "audio" / "call001.wav")[0].mean(axis=1, keepdims=True)
    soundfile.write(tmp_path / "call.wav", np.tile(mix, channels), RATE)
    with pytest.raises(InputError, match=message):
        find_overlaps(tmp_path / "call.wav", OPTIONS)


def test_a_dialogue_with_one_recording_is_refused(synthetic, tmp_path):
    (tmp_path / "r.csv").write_text(f"dialogue,speaker,file\nc,ann,{synthetic}/audio/call001.wav")
    with pytest.raises(InputError, match=r"row 2 +c has one recording"):
        find_overlaps(tmp_path / "r.csv", OPTIONS)


def test_words_that_do_not_fit_the_recordings_are_refused(synthetic, tmp_path):
    words = tmp_path / "words.csv"
    words.write_text("dialogue,speaker,start,end,word\ncall001,agent,99,100,x\ncall001,eve,1,2,x")
    with pytest.raises(InputError, match=r"(?s)no dialogue call002.*row 2 .*outside.*row 3 +eve"):
        find_overlaps(synthetic / "recordings.csv", OPTIONS, words)


LIVE = OverlapOptions(first=0.5)


def heard_live(samples, rate, cuts, options=LIVE):
    """Each overlap, with the seconds of audio that had come before the block that gave it."""
    finder = OverlapFinder(rate, options)
    heard = []
    for first, block in zip([0, *cuts], np.split(samples, cuts), strict=True):
        heard += [(overlap, first / rate) for overlap in finder.feed(block.T)]
    return heard + [(overlap, len(samples) / rate) for overlap in finder.finish()]


@pytest.mark.parametrize("line", [{}, {"gains": (1, 0.1)}, {"leak": 0.1}], ids=str)
def test_a_real_call_is_followed_live_and_in_time(harper, tmp_path, line):
    polite = stereo(harper, tmp_path, 0, **line)
    assert not listed(find_overlaps(polite, LIVE))
    samples = soundfile.read(stereo(harper, tmp_path, SHIFT, **line), dtype="float32")[0]
    heard = heard_live(samples, RATE, range(800, len(samples), 800))
    starts = [overlap.start for overlap, _ in heard]
    assert starts == pytest.approx([row[0] for row in SHIFTED], abs=0.2)
    assert all(before < overlap.start + LIVE.first for overlap, before in heard)


@pytest.mark.parametrize(
    ("rate", "settings"),
    [
        (8000, {"first": 0.1}),
        (22_050, {"first": 0.5}),
        (16_000, {"first": 3, "channels": "channel"}),
    ],
)
def test_a_live_call_is_cut_as_its_file_is_whatever_the_blocks(tmp_path, rate, settings):
    call = write_corpus(tmp_path, dialogues=1, overlaps=5, rate=rate) / "audio" / "call001.wav"
    options = OverlapOptions(**settings)
    corpus = find_overlaps(call, options)
    labelled = pd.read_csv(tmp_path / "overlaps.csv")["start"].tolist()
    assert [row[0] for row in listed(corpus)] == pytest.approx(labelled, abs=0.15)

    samples = soundfile.read(call, dtype="float32")[0]
    random_cuts = np.unique(np.random.default_rng(0).integers(1, len(samples), size=300))
    for cuts in ([], [1, 2, 3], random_cuts.tolist()):
        heard = [overlap for overlap, _ in heard_live(samples, rate, cuts, options)]
        assert [overlap.start for overlap in heard] == [row[0] for row in listed(corpus)]
        for overlap, clips in zip(heard, corpus.examples["clips"], strict=True):
            np.testing.assert_array_equal(overlap.clips, [read_clip(clip)[0] for clip in clips])


def test_a_running_percentile_is_that_of_the_values_so_far():
    rng = np.random.default_rng(0)
    values = rng.integers(-90, 0, size=200).astype(float)
    counted = np.r_[True, rng.random(199) < 0.7]
    running = RunningPercentile(95)
    found = np.r_[running.feed(values[:50], counted[:50]), running.feed(values[50:], counted[50:])]
    expected = [
        np.percentile(values[:end][counted[:end]], 95, method="inverted_cdf")
        for end in range(1, 201)
    ]
    assert found.tolist() == expected
