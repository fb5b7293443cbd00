import io
import pickle

import av
import numpy as np
import pytest
import soundfile

from eartune.data_io.audio import signals as audio
from eartune.data_io.audio.folders import walk_audio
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


@pytest.mark.parametrize("gain", [-1, -0.7])
def test_mixing_down_never_cancels_the_speech(tmp_path, gain):
    mono = sweep(8000)
    frames = np.stack([mono, gain * mono], axis=1)
    soundfile.write(tmp_path / "a.wav", frames, 8000, "FLOAT")
    for signal in (read_clip(Clip(str(tmp_path / "a.wav")))[0], as_signal(frames.T)):
        np.testing.assert_allclose(signal, mono * (1 - gain) / 2, atol=1e-6)


def test_channels_that_do_not_cancel_give_their_plain_mean():
    mono = sweep(8000)
    for other in (mono[::-1], -0.1 * mono, 0 * mono):
        frames = np.stack([mono, other], axis=1)
        assert np.array_equal(as_signal(frames), frames.mean(axis=1))


@pytest.mark.parametrize(("kind", "factor"), [("f4", 1), ("f8", 1), ("i4", 1), ("i4", 255)])
def test_an_array_on_an_unknown_scale_is_refused(kind, factor):
    samples = np.round(sweep(8000) * 32768).astype(kind) * factor
    with pytest.raises(InputError, match="scale"):
        as_signal(samples)


def test_quiet_32_bit_audio_and_a_slight_overshoot_keep_their_scale():
    assert as_signal(np.array([2**16, 0], np.int32)).tolist() == [2**-15, 0]
    assert as_signal(np.array([1.25, 0])).tolist() == [1.25, 0]


def encoded(signal, rate, format):
    content = io.BytesIO()
    soundfile.write(content, signal, rate, format=format)
    return content.getvalue()


@pytest.mark.parametrize("declared", [0, 8000])
def test_a_wav_is_read_past_the_size_in_an_unfinished_header(tmp_path, declared):
    whole = encoded(sweep(8000), 8000, "WAV")
    file = tmp_path / "a.wav"
    file.write_bytes(whole[:40] + declared.to_bytes(4, "little") + whole[44:])
    expected = decode(whole)[0]
    assert probe(file).seconds == 4
    assert np.array_equal(read_clip(Clip(str(file)))[0], expected)
    assert np.array_equal(read_clip(Clip(str(file), 2.5, 3))[0], expected[20000:24000])


@pytest.mark.parametrize("start", [b"LIST\x88\x13\0\0", b"ID3\x03", b""])
def test_chunks_tags_and_padding_after_a_wavs_samples_are_no_sound(start):
    whole = encoded(sweep(8000), 8000, "WAV")
    assert len(decode(whole + start + bytes(5000))[0]) == 32000


def test_joined_ogg_files_are_read_to_the_end(tmp_path):
    (tmp_path / "a.ogg").write_bytes(b"".join(encoded(sweep(16000), 16000, "OGG") for _ in "ab"))
    assert probe(tmp_path / "a.ogg").seconds == pytest.approx(8, abs=0.1)
    assert len(read_clip(Clip(str(tmp_path / "a.ogg"), 6, 7))[0]) == 16000


def test_a_folders_videos_are_read_and_its_other_files_named(tmp_path):
    codecs = {"a.avi": "pcm_s16le", "b.flv": "aac", "c.mkv": "flac", "d.mov": "aac", "e.ts": "mp2"}
    for name, codec in codecs.items():
        encode(tmp_path / name, codec, 44100)
    (tmp_path / "take.xyz").write_text("notes")
    files, note = walk_audio(tmp_path)
    assert [file.name for file in files] == list(codecs)
    assert "take.xyz" in note
    for file in files:
        assert len(read_clip(Clip(str(file)))[0]) / 44100 == pytest.approx(4, abs=0.1)
        assert probe(file).seconds == pytest.approx(4, abs=0.1)
        assert len(read_clip(Clip(str(file), 2.5, 3.5))[0]) == 44100


def shortened_sphere(samples, coding):
    """A SPHERE file whose 16-bit samples are in Shorten's Rice code, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + f"{value % 2**bits:0{bits}b}"

    # These are the sample type, the channels, the block size and three unused features.
    code = "".join(rice(9, 2) + rice(value, 9) for value in (5, 1, 256, 0, 0, 0))
    for block in samples.reshape(-1, 256).tolist():
        code += rice(0, 2) + rice(12, 3)
        code += "".join(rice(2 * value if value >= 0 else -2 * value - 1, 13) for value in block)
    code += rice(4, 2)
    code += "0" * (-len(code) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(samples)}\n"
        f"sample_rate -i 8000\nsample_n_bytes -i 2\nsample_coding -s{len(coding)} {coding}\n"
        "end_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\x02" + int(code, 2).to_bytes(len(code) // 8)


def test_shorten_compressed_sphere_is_read_or_its_conversion_explained(tmp_path):
    samples = np.round(sweep(8000) * 32768).astype(np.int16)
    file = tmp_path / "a.sph"
    file.write_bytes(shortened_sphere(samples, "pcm,embedded-shorten-v2.00"))
    assert probe(file).seconds == 4
    assert np.array_equal(read_clip(Clip(str(file), 2.5, 3))[0], samples[20000:24000] / 32768)
    with pytest.raises(InputError, match=r"lasts 4\.00 s"):
        read_clip(Clip(str(file), 9, 10))
    with pytest.raises(InputError, match="sph2pipe"):
        decode(shortened_sphere(samples, "ulaw,embedded-shorten-v2.00"))


@pytest.mark.parametrize(
    ("name", "picture", "sound"),
    [("a.avi", "mpeg4", "libmp3lame"), ("a.flv", "flv", "libmp3lame"), ("a.mkv", "mpeg4", "ac3")],
)
def test_a_films_sound_is_read_whole_and_in_segments(tmp_path, name, picture, sound):
    file = str(tmp_path / name)
    with av.open(file, "w") as container:
        video = container.add_stream(picture, rate=5, width=32, height=32)
        audio = container.add_stream(sound, rate=44100, layout="mono")
        for _ in range(20):
            image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux(video.encode(image))
        frame = av.AudioFrame.from_ndarray(sweep(44100)[None], format="flt", layout="mono")
        frame.rate = 44100
        frame.pts = 0
        container.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])
    assert probe(file).seconds == pytest.approx(4, abs=0.1)
    assert len(read_clip(Clip(file))[0]) / 44100 == pytest.approx(4, abs=0.1)
    segment, _ = read_clip(Clip(file, 2.5, 3.5))
    # The sweep's frequency is 200 + 120 t Hz, and a sine crosses zero twice in each period.
    assert np.count_nonzero(np.diff(segment > 0)) / 2 == pytest.approx(560, abs=8)
