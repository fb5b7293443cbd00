import pickle

import av
import numpy as np
import pytest
import soundfile

from eartune.data_io.audio import signals as audio
from eartune.data_io.audio.signals import as_signal, decode, probe, read_clip
from eartune.data_io.corpus import Clip
from eartune.data_io.errors import InputError


def sweep(rate, seconds=4):
    """No two stretches of it are alike, so a wrong seek shows."""
    time = np.arange(seconds * rate) / rate
    return (0.5 * np.sin(2 * np.pi * (200 * time + 60 * time**2))).astype(np.float32)


def encode(path, codec, rate, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(sweep(rate)[None], format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return str(path)


def error(signal, expected):
    return np.sqrt(np.mean((signal - expected) ** 2))


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_24", 96000),
        ("a.wav", "FLOAT", 44100),
        ("a.wav", "ULAW", 8000),
        ("a.nist", "PCM_16", 16000),
        ("a.flac", "PCM_16", 22050),
        ("a.ogg", "VORBIS", 16000),
        ("a.mp3", "MPEG_LAYER_III", 44100),
    ],
)
def test_a_segment_is_the_same_sound_in_every_format(tmp_path, name, subtype, rate):
    soundfile.write(tmp_path / name, sweep(rate), rate, subtype)
    signal, got = read_clip(Clip(str(tmp_path / name), 2.5, 3.5), 16000)
    assert (got, signal.dtype, len(signal)) == (16000, np.float32, 16000)
    assert error(signal, sweep(16000)[40000:56000]) < 0.02
    assert probe(tmp_path / name) == (pytest.approx(4, abs=0.1), rate, 1)


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.m4a", "aac", 44100), ("a.oga", "flac", 16000)],
)
@pytest.mark.parametrize("start", [0, 0.5, 2.5])
def test_seeking_in_phone_formats_is_exact(tmp_path, name, codec, rate, start):
    file = encode(tmp_path / name, codec, rate)
    signal, _ = read_clip(Clip(file, start, start + 1))
    assert error(signal, sweep(rate)[int(start * rate) :][:rate]) < 0.03
    assert np.array_equal(decode((tmp_path / name).read_bytes())[0], read_clip(Clip(file))[0])
    with pytest.raises(InputError, match=r"lasts 4\.\d+ s, so start \(9\) is outside"):
        read_clip(Clip(file, 9, 10))


def test_an_mp3_without_a_frame_count_is_read_to_its_end(tmp_path):
    file = encode(tmp_path / "a.mp3", "libmp3lame", 16000, {"write_xing": "0"})
    whole, _ = read_clip(Clip(file))
    assert len(whole) / 16000 == pytest.approx(4, abs=0.15)
    assert error(read_clip(Clip(file, 2.5, 3.5))[0], whole[40000:56000]) < 1e-4


def test_amr_is_decoded(tmp_path):
    frame = b"\x3c" + bytes(range(31))  # 20 ms at 12.2 kbit/s
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + frame * 150)
    assert probe(tmp_path / "a.amr") == (3, 8000, 1)
    assert len(read_clip(Clip(str(tmp_path / "a.amr"), 2))[0]) == 8000


def test_channels_are_averaged_or_chosen_and_made_finite(tmp_path):
    file = str(tmp_path / "a.wav")
    soundfile.write(file, np.array([[0.5, 0.25], [np.nan, np.inf]]), 8000, "FLOAT")
    assert read_clip(Clip(file))[0].tolist() == [0.375, 0]
    assert read_clip(Clip(file, channel=1))[0].tolist() == [0.25, 1]
    with pytest.raises(InputError, match=r"a\.wav has no channel 2") as raised:
        read_clip(Clip(file, channel=2))
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile a.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_file(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "a.mp3", "libmp3lame", 16000)
    with pytest.raises(InputError, match="cannot be decoded"):
        decode(playlist.encode())


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.m4a", "aac")])
def test_the_length_limit_is_on_clips_and_not_on_files(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(audio, "MAX_CLIP_SECONDS", 2)
    file = encode(tmp_path / name, codec, 16000)
    assert len(read_clip(Clip(file, 1, 2))[0]) == 16000
    with pytest.raises(InputError, match="limit of 2 s"):
        decode((tmp_path / name).read_bytes())


def test_a_truncated_file_is_not_taken_for_a_shorter_one(tmp_path):
    soundfile.write(tmp_path / "a.flac", sweep(16000), 16000)
    data = (tmp_path / "a.flac").read_bytes()
    with pytest.raises(InputError, match="cannot be decoded"):
        decode(data[: len(data) // 2])


@pytest.mark.parametrize(
    "array",
    [
        np.array([0, 16384, -32768], np.int16),
        np.array([0, 2**30, -(2**31)], np.int32),
        np.array([128, 192, 0], np.uint8),
        [0, 16384, -32768],
        [[0, 0], [1, 0], [-1, -1.0]],
        [[0, 1, -1], [0, 0, -1.0]],
    ],
)
def test_arrays_are_scaled_and_mixed_down(array):
    assert as_signal(array).tolist() == [0, 0.5, -1]


def test_an_mp3_with_padding_after_its_frames_is_read(tmp_path):
    soundfile.write(tmp_path / "a.mp3", sweep(16000), 16000)
    signal, _ = decode((tmp_path / "a.mp3").read_bytes() + bytes(2000))
    assert error(signal[:64000], sweep(16000)) < 0.02
