import pytest

from eartune.data_io.errors import InputError
from eartune.data_io.formats import import_corpus


def test_class_folders_give_labels_and_parts(write, run):
    names = ["Train/NA/a.wav", "Train/007/b.WAV", "validation/NA/c.m4a", "test/007/d.flac"]
    clutter = ["wav/Train/NA/._a.wav", "wav/Train/NA/notes.txt", "__MACOSX/x/a.wav"]
    imported, rows = run(write([f"wav/{name}" for name in names] + clutter))
    assert (imported.format, imported.classes) == ("folders", {"007": 2, "NA": 2})
    assert sorted(rows.values.tolist()) == [
        ["source/wav/Train/007/b.WAV", "007", "train"],
        ["source/wav/Train/NA/a.wav", "NA", "train"],
        ["source/wav/test/007/d.flac", "007", "test"],
        ["source/wav/validation/NA/c.m4a", "NA", "dev"],
    ]


def test_paths_may_be_text(write, tmp_path):
    source = write(["sad/1.wav", "glad/1.wav"])
    imported = import_corpus(str(source), f"{tmp_path}/out.csv")
    assert (imported.rows, (tmp_path / "out.csv").exists()) == (2, True)


def test_two_levels_of_folders_need_a_pattern(write, run):
    source = write(["train/anna/sad/1.wav", "test/ben/glad/1.wav"])
    with pytest.raises(InputError, match="say which is the class"):
        run(source)
    _, rows = run(source, pattern="{speaker}/{label}/*")
    assert rows.values[:, 1:].tolist() == [["glad", "ben", "test"], ["sad", "anna", "train"]]


@pytest.mark.parametrize(
    ("pattern", "name", "label", "speaker"),
    [
        ("{speaker}_{label}_*.wav", "03_angry_take_2.WAV", "angry", "03"),
        ("{Speaker}-{Label}", "a_b-very sad.flac", "very sad", "a_b"),
        ("{speaker}_*_{label}.wav", "OAF_far_back_ps.wav", "ps", "OAF"),
        ("{label}, Baby {speaker:word}*", "cup, Baby 1266_1103.6.wav", "cup", "1266"),
        ("{speaker:2}???{label:1}*", "03a01Fa.wav", "F", "03"),
        ("{label}\\({speaker})+*", "sad/(x)+1.wav", "sad", "x"),
    ],
)
def test_a_pattern_takes_fields_from_names(write, run, pattern, name, label, speaker):
    imported, rows = run(write([name, "z.wav"]), pattern=pattern)
    assert rows.values.tolist() == [[f"source/{name}", label, speaker]]
    assert "Left out what does not fit the pattern: z.wav." in imported.notes


@pytest.mark.parametrize("folder", ["fold", "Session ", "Actor_0"])
def test_numbered_folds_and_speakers_are_not_taken_for_classes(write, run, folder):
    source = write([f"{folder}1/10-3-0.wav", f"{folder}2/20-5-0.wav"])
    with pytest.raises(InputError, match="look like folds"):
        run(source)
    assert run(source, pattern="{fold}/*-{label}-*")[0].classes == {"3": 1, "5": 1}
    assert len(run(source, pattern="{label}/*")[0].classes) == 2


def test_files_that_are_no_audio_are_named(write, run):
    imported, _ = run(write(["sad/1.wav", "glad/1.mkv", "glad/2.xyz"]))
    assert imported.rows == 2
    assert "2.xyz" in imported.notes[0]


def test_crema_d_is_read_from_its_wav_files(write, run):
    copies = ["AudioMP3/{}.mp3", "AudioWAV/{}.wav", "VideoFlash/{}.flv"]
    imported, rows = run(write([copy.format("1001_IEO_ANG_HI") for copy in copies]))
    assert imported.format == "crema-d"
    assert rows.values.tolist() == [
        ["source/AudioWAV/1001_IEO_ANG_HI.wav", "anger", "1001", "IEO", "high"]
    ]


def test_iemocap_gives_each_turns_file_and_its_true_speaker(write, run):
    evaluation = (
        "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n"
        "[6.2000 - 8.2000]\tSes09F_impro01_M000\tneu\t[2.5000, 3.0000, 2.0000]\n"
        "C-E2:\tNeutral;\t()\nA-E3:\tval 3; act 2; dom  2;\t()\n\n"
        "[9.0000 - 9.9000]\tSes09F_impro01_F000\txxx\t[2.5000, 2.5000, 2.5000]\n"
    )
    turn = "Session9/sentences/wav/Ses09F_impro01/Ses09F_impro01_M000.wav"
    source = write({"Session9/dialog/EmoEvaluation/Ses09F_impro01.txt": evaluation, turn: ""})
    _, rows = run(source)
    assert rows[["file", "label", "speaker", "activation"]].values.tolist() == [
        [f"source/{turn}", "neu", "Ses09M", "3.0000"]
    ]
    assert "start" not in rows


def test_a_second_copy_of_ravdess_is_left_out(write, run):
    name = "Actor_02/03-01-05-02-01-01-02.wav"
    _, rows = run(write([name, f"audio_speech_actors_01-24/{name}"]))
    assert rows[["label", "speaker", "gender"]].values.tolist() == [["anger", "02", "female"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no format that Eartune recognises"),
        ({"format": "textgird"}, "did you mean textgrid"),
        ({"format": "kaldi"}, "holds nothing in the format kaldi"),
        ({"pattern": "{label}-*"}, "no name fits"),
        ({"pattern": "{label_*"}, "where a field such as"),
        ({"pattern": "*.wav"}, "has no field"),
        ({"pattern": "{mood}_*", "label": "mod"}, "did you mean mood"),
        ({"pattern": "{label}_*", "tiers": ["x"]}, "--tier does not apply"),
    ],
)
def test_a_request_that_cannot_work_says_why_and_writes_nothing(
    write, run, tmp_path, options, message
):
    with pytest.raises(InputError, match=message):
        run(write(["a_1.wav"]), **options)
    assert not (tmp_path / "manifest.csv").exists()


def test_nothing_is_overwritten_unasked_and_the_source_never(write):
    source = write({"a/1.wav": "", "b/1.wav": "", "mine.csv": "file,label\na/1.wav,x\n"})
    with pytest.raises(InputError, match="exists"):
        import_corpus(source, source / "mine.csv")
    with pytest.raises(InputError, match="the source itself"):
        import_corpus(source / "mine.csv", source / "mine.csv", overwrite=True)
    assert (source / "mine.csv").read_text() == "file,label\na/1.wav,x\n"
    assert import_corpus(source, source / "mine.csv", overwrite=True).rows == 2
