"""Small synthetic stand-ins with the layouts in which well-known corpora are shipped."""

import json
from pathlib import Path

import pytest

from eartune.data_io.corpora.audio_files import find_audio_folder
from eartune.data_io.corpora.manifest import suggest_columns
from eartune.data_io.corpora.part_tables import find_part_tables
from eartune.data_io.corpora.sources import CorpusSource, load_corpus, open_table, read_corpus
from eartune.data_io.errors import InputError


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve() / "corpus"


@pytest.fixture
def write(root):
    def write(tables, audio):
        for name, text in {**tables, **dict.fromkeys(audio, "")}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "utf-8")

    return write


@pytest.fixture
def read(root):
    return lambda **keys: read_corpus("c", CorpusSource(**keys).relative_to(root))


@pytest.fixture
def rows(root):
    """Each example's file, as a path from the root, and then its cells in these columns."""

    def rows(corpus, *columns):
        return [
            [Path(example["clips"][0].file).relative_to(root).as_posix(), *example[list(columns)]]
            for _, example in corpus.examples.iterrows()
        ]

    return rows


def test_compare_with_its_parts_in_the_file_names(write, read, rows, root):
    table = "file_name,label\ntrain_1.wav,a\ndevel_1.wav,b\ntest_1.wav,?\n"
    write({"lab/labels.csv": table}, ["wav/train_1.wav", "wav/devel_1.wav"])
    with pytest.raises(InputError, match=r"the files are in .*wav; .*`audio`"):
        read(manifest="lab/labels.csv")
    assert find_audio_folder(root / "lab/labels.csv", ["train_1.wav"]) == root / "wav"
    assert find_audio_folder(root / "lab/labels.csv", ["other.wav"]) is None
    assert "pattern: '{split}_*'" in read(manifest="lab/labels.csv", audio="wav").notes[0]
    corpus = read(manifest="lab/labels.csv", audio="wav", pattern="{split}_*")
    assert rows(corpus, "split") == [["wav/train_1.wav", "train"], ["wav/devel_1.wav", "dev"]]


def test_compare_with_a_table_for_each_part(write, read, rows, root):
    tables = {
        "lab/train.csv": "filename,label\na.wav,x\n",
        "lab/devel.csv": "filename,label\nb.wav,y\n",
        "lab/test.csv": "filename\nc.wav\n",
        "lab/latest.csv": "",
    }
    write(tables, ["wav/a.wav", "wav/b.wav", "wav/c.wav"])
    parts = find_part_tables(root / "lab/train.csv")
    assert list(parts) == ["devel", "test", "train"]
    corpus = read(manifest=parts, audio="wav")
    assert rows(corpus, "split", "row", "label") == [
        ["wav/b.wav", "dev", 2, "y"],
        ["wav/c.wav", "test", 2, ""],
        ["wav/a.wav", "train", 2, "x"],
    ]
    assert "test.csv lacks the column of labels." in corpus.notes
    source = CorpusSource(manifest=parts, audio=root / "wav")
    assert read_corpus("c", source, labelled=False).examples["split"].tolist().count("test") == 1
    with pytest.raises(InputError, match=r"devel\.csv, row 2 +b\.wav is empty"):
        load_corpus("c", source, root / "memory")


def test_each_parts_files_are_sought_beside_its_own_table(write, read, rows):
    parts = {"train": "train/metadata.csv", "test": "test/metadata.csv"}
    write(dict.fromkeys(parts.values(), "file_name,label\na.wav,x\n"), ["train/a.wav"])
    with pytest.raises(InputError, match=r"test/a\.wav does not exist"):
        read(manifest=parts)
    write({}, ["test/a.wav"])
    assert rows(read(manifest=parts)) == [["train/a.wav"], ["test/a.wav"]]


def test_msp_podcast(write, read, rows, root):
    table = """FileName,EmoClass,EmoAct,SpkrID,Gender,Split_Set
a.wav,N,2.2,1,Male,Train
b.wav,A,2.2,2,Male,Development
c.wav,N,2.2,3,Male,Test1
d.wav,A,2.2,4,Male,Test2
e.wav,X,2.2,4,Male,Test2
f.wav,A,2.2,Unknown,Male,Train
"""
    write({"Labels/labels.csv": table}, [f"Audios/{name}.wav" for name in "abcd"])
    columns = suggest_columns(
        open_table(CorpusSource(manifest=root / "Labels/labels.csv"), labelled=False)
    )
    assert columns == {"label": "EmoClass", "speaker": "SpkrID", "split": "Split_Set"}
    keys = {
        "manifest": "Labels/labels.csv",
        "audio": "Audios",
        "exclude": [{"EmoClass": ["X", "O"]}, {"SpkrID": "Unknown"}],
    }
    corpus = read(**keys, columns=columns)
    assert corpus.examples["split"].tolist() == ["train", "dev", "test", "test"]
    assert corpus.columns["split"].tolist()[2:] == ["Test1", "Test2"]
    notes = " ".join(read(**keys, columns={"label": "EmoClass"}).notes)
    assert "{speaker: SpkrID}" in notes
    assert "{split: Split_Set}" in notes
    with pytest.raises(InputError, match="label: EmoClass"):
        read(**keys)


def test_meld_whose_parts_number_their_files_anew(write, read, rows):
    header = "Sr No.,Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime,EndTime\n"
    lines = "".join(f'1,Hi,A,joy,0,{n},"00:16:16,059","00:16:21,731"\n' for n in (0, 1))
    videos = [
        "train_splits/dia0_utt0.mp4",
        "train_splits/dia0_utt1.mp4",
        "dev_splits_complete/dia0_utt0.mp4",
    ]
    write(dict.fromkeys(["train_sent_emo.csv", "dev_sent_emo.csv"], header + lines), videos)
    keys = {
        "manifest": {"train": "train_sent_emo.csv", "dev": "dev_sent_emo.csv"},
        "audio": ".",
        "file": "dia{Dialogue_ID}_utt{Utterance_ID}",
        "columns": {"start": "", "end": ""},
    }
    with pytest.raises(InputError, match=r"dev_sent_emo\.csv, row 3 +dia0_utt1 does not exist"):
        read(**keys)
    corpus = read(**keys, exclude={"split": "dev", "file": "dia0_utt1"})
    assert rows(corpus) == [[video] for video in videos]
    assert corpus.examples["clips"][0][0].start is None
    with pytest.raises(InputError, match="could be"):
        read(**keys | {"manifest": "train_sent_emo.csv"})
    with pytest.raises(InputError, match="did you mean Dialogue_ID"):
        read(**keys | {"file": "{Dialog_ID}"})


def test_daic_woz(write, read, rows):
    write({"train_split.csv": "Participant_ID,PHQ8_Binary\n901,0\n"}, ["901_P/901_AUDIO.wav"])
    keys = {"manifest": "train_split.csv", "columns": {"label": "PHQ8_Binary"}}
    with pytest.raises(InputError, match="template"):
        read(**keys)
    corpus = read(**keys, audio=".", file="{Participant_ID}_AUDIO")
    assert rows(corpus, "label", "group") == [["901_P/901_AUDIO.wav", "0", "901"]]


def test_common_voice(write, read, rows):
    table = 'client_id\tpath\tsentence\tage\nf0\ta.mp3\t"Go\tteens\nf1\tb.mp3\tnow"\t\n'
    write({"train.tsv": table}, ["clips/a.mp3", "clips/b.mp3"])
    corpus = read(
        manifest="train.tsv", audio="clips", columns={"label": "age"}, exclude={"age": ""}
    )
    assert rows(corpus, "label", "group") == [["clips/a.mp3", "teens", "f0"]]


def test_esc_50_keeps_its_folds(write, read, rows):
    table = "filename,fold,target,category\n1-1-A-0.wav,1,0,dog\n5-2-A-0.wav,5,0,dog\n"
    write({"meta/esc50.csv": table}, ["audio/1-1-A-0.wav", "audio/5-2-A-0.flac"])
    corpus = read(manifest="meta/esc50.csv", audio="audio", columns={"label": "category"})
    assert rows(corpus, "fold") == [["audio/1-1-A-0.wav", "1"], ["audio/5-2-A-0.flac", "5"]]


def test_nemo_manifests(write, read):
    records = [
        {"audio_filepath": "a.wav", "offset": 1.5, "duration": 2, "label": 3},
        {"audio_filepath": "a.wav", "offset": 0, "duration": None, "label": "go"},
    ]
    write({"train.json": "\n".join(map(json.dumps, records))}, ["a.wav"])
    examples = read(manifest="train.json").examples
    assert [clip[1:3] for (clip,) in examples["clips"]] == [(1.5, 3.5), (0, None)]
    assert examples[["label", "fold"]].values.tolist() == [["3", ""], ["go", ""]]


@pytest.mark.parametrize("export", ["csv", "json-min", "json"])
def test_label_studios_regions(write, read, rows, export):
    audio = "/data/upload/1/0a1b2c3d-a.wav"
    regions = [
        {"start": 0.1, "end": 1, "labels": ["yes"]},
        {"start": 2, "end": 3, "labels": ["no"]},
    ]
    results = [{"value": region} for region in regions]
    quoted = json.dumps(regions).replace('"', '""')
    exports = {
        "csv": f'audio,label\n{audio},"{quoted}"\nb.wav,\n',
        "json-min": json.dumps([{"audio": audio, "label": regions}, {"audio": "b.wav"}]),
        "json": json.dumps(
            [
                {"data": {"audio": audio}, "annotations": [{"result": results}]},
                {"data": {"audio": "b.wav"}, "annotations": []},
            ]
        ),
    }
    write({"export": exports[export]}, ["wav/a.wav"])
    corpus = read(manifest="export", audio="wav")
    assert rows(corpus, "label") == [["wav/a.wav", "yes"], ["wav/a.wav", "no"]]
    assert [clip[1:3] for (clip,) in corpus.examples["clips"]] == [(0.1, 1), (2, 3)]
    assert "no regions (1)" in corpus.notes[0]
    assert rows(read(manifest="export", audio="wav", where={"label": "no"}), "label") == [
        ["wav/a.wav", "no"]
    ]
