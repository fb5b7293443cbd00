import pytest

from eartune.data_io.errors import InputError
from eartune.data_io.formats.kaldi import decoded_file


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("flac -c -d -s /data/19-198.flac |", ("/data/19-198.flac", "")),
        ("/kaldi/tools/sph2pipe -f wav -p -c 2 sw02001.sph |", ("sw02001.sph", "1")),
        ("sph2pipe -f wav -c 1 a.sph | sox -t wav - -c 1 -r 16000 -t wav - |", ("a.sph", "0")),
        ("sox 'my file.mp3' -t wav -b16 - remix 2 rate 16k |", ("my file.mp3", "1")),
        ("ffmpeg -v 8 -i a.m4a -f wav -acodec pcm_s16le -ac 1 - |", ("a.m4a", "")),
        ("sox a.wav -t wav - speed 0.9 |", None),
        ("sox -m a.wav b.wav -t wav - |", None),
        ("sph2pipe -f wav -t 3:9 a.sph |", None),
        ("cat $ROOT/a.wav |", None),
        ("cat a.wav | wav-reverberate - - |", None),
    ],
)
def test_a_file_is_taken_only_from_a_command_that_just_decodes_it(command, expected):
    assert decoded_file(command) == expected


def test_a_command_is_never_run_nor_its_input_taken_for_its_output(write, run, tmp_path):
    lines = f"a sox a.wav -t wav - trim 5 |\nb touch {tmp_path / 'ran'} |\n"
    imported, rows = run(write({"wav.scp": lines, "a.wav": ""}))
    assert not (tmp_path / "ran").exists()
    assert rows.file.tolist() == ["source/a-piped.wav", "source/b-piped.wav"]
    assert "runs no commands" in imported.notes[0]


def test_data_folders_give_parts_labels_and_speakers(write, run):
    source = write(
        {
            "audio/a.sph": "",
            "audio/b.wav": "",
            "data/train_clean/wav.scp": "r1 sph2pipe -f wav -c 2 audio/a.sph |\n",
            "data/train_clean/segments": "u1 r1 0.5 -1\n",
            "data/train_clean/utt2spk": "u1 007\n",
            "data/train_clean/utt2emo": "u1 sad\n",
            "data/train_clean/spk2gender": "007 f\n",
            "data/train_clean/split2/1/wav.scp": "r1 audio/a.sph\n",
            "data/eval/wav.scp": "u2 /old/disk/b.wav\n",
            "data/eval/utt2emo": "u2 glad\n",
        }
    )
    _, rows = run(source / "data", audio=source / "audio")
    assert rows[
        ["file", "label", "speaker", "start", "channel", "split", "gender"]
    ].values.tolist() == [
        ["source/audio/b.wav", "glad", "", "", "", "test", ""],
        ["source/audio/a.sph", "sad", "007", "0.5", "1", "train", "f"],
    ]
    _, alone = run(source / "data/train_clean")
    assert alone.file.tolist() == ["source/audio/a.sph"]
    assert "split" not in alone


def test_a_segment_of_an_unknown_recording_is_reported(write, run):
    with pytest.raises(InputError, match=r"row 2 +wav.scp has no recording r2"):
        run(write({"wav.scp": "r1 a.wav", "segments": "u1 r1 0 1\nu2 r2 0 1"}))
