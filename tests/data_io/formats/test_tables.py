import pickle

import audformat
import pytest

from eartune.data_io.errors import InputError


def add_table(database, name, index, split=None, **columns):
    database[name] = audformat.Table(index, split_id=split)
    for column, values in columns.items():
        database[name][column] = audformat.Column(
            scheme_id="number" if column == "speaker" else None
        )
        database[name][column].set(values)


@pytest.fixture
def database():
    database = audformat.Database("made-up")
    database.schemes["number"] = audformat.Scheme("int", labels=[3, 8])
    database.splits.update(train=audformat.Split("train"), test=audformat.Split("test"))
    add_table(database, "files", audformat.filewise_index(["a.wav", "b.wav"]), speaker=[3, 8])
    add_table(database, "learn", audformat.filewise_index(["a.wav"]), "train", emotion=["sad"])
    add_table(database, "held", audformat.filewise_index(["b.wav"]), "test", emotion=["glad"])
    return database


@pytest.mark.parametrize("storage", ["csv", "parquet"])
def test_the_tables_of_a_database_are_joined(database, run, tmp_path, storage):
    database.save(tmp_path / "db", storage_format=storage)
    assert run(tmp_path / "db")[1].values.tolist() == [
        ["db/a.wav", "sad", "3", "train"],
        ["db/b.wav", "glad", "8", "test"],
    ]
    turns = audformat.segmented_index(["a.wav", "b.wav"], ["1.5s", "0s"], ["61s", None])
    add_table(database, "turns", turns)
    database.save(tmp_path / "db", storage_format=storage)
    assert run(tmp_path / "db")[1].values.tolist() == [
        ["db/a.wav", "sad", "3", "1.5", "61.0", "train"],
        ["db/b.wav", "glad", "8", "0.0", "", "test"],
    ]


def test_tables_that_disagree_must_be_chosen_among(database, run, tmp_path):
    add_table(database, "second", audformat.filewise_index(["a.wav"]), emotion=["calm"])
    database.save(tmp_path / "db")
    with pytest.raises(InputError, match="disagree on emotion"):
        run(tmp_path / "db")
    imported, _ = run(tmp_path / "db", tiers=["second"])
    assert (imported.classes, imported.speakers) == ({"calm": 1}, ["3"])


def test_a_database_can_run_no_code(database, run, tmp_path):
    folder, marker = tmp_path / "db", tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return marker.touch, ()

    database.save(folder, storage_format="csv")
    (folder / "db.files.pkl").write_bytes(pickle.dumps(Touch()))
    with (folder / "db.yaml").open("a") as header:
        header.write(f"\nmeta: !!python/object/apply:os.mkdir ['{marker}']\n")
    assert run(folder)[0].rows == 2
    (folder / "db.files.csv").unlink()
    with pytest.raises(InputError, match="opens no pickles"):
        run(folder)
    assert not marker.exists()


def test_a_folder_of_one_row_tables_is_one_table_named_by_its_files(write, run):
    header = "name;frameTime;F0_sma_amean;loudness_sma_amean\n"
    tables = {"s1_sad.csv": "'unknown';0.0;1.5e+02;0,25", "s2_glad.csv": "'unknown';0.0;nan;2"}
    source = write({name: header + row for name, row in tables.items()})
    imported, rows = run(source, pattern="{speaker}_{label}")
    assert imported.features == ["F0_sma_amean", "loudness_sma_amean"]
    assert rows[["label", "speaker", *imported.features]].values.tolist() == [
        ["sad", "s1", "150.0", "0.25"],
        ["glad", "s2", "", "2.0"],
    ]
    write({"s3_sad.csv": "F0_sma_amean;jitter_sma_amean\n1;2"})
    with pytest.raises(InputError, match="differ in their features: jitter_sma_amean, loudness"):
        run(source)


def test_the_python_packages_table_keeps_files_and_times(write, run):
    text = "file,start,end,a_sma,b_sma\nwav/x.wav,0 days,0 days 00:00:01.500000,1,2\n"
    _, rows = run(write({"a.csv": text}) / "a.csv")
    assert rows.values.tolist() == [["wav/x.wav", "", "0.0", "1.5", "1.0", "2.0"]]


def test_arff_rows_are_checked_and_other_targets_are_no_features(write, run):
    attributes = ["name string", "'a_sma' numeric", "arousal numeric", "emotion {sad,'not sad'}"]
    text = "@relation x\n" + "".join(f"@ATTRIBUTE {a}\n" for a in attributes) + "@DATA\n% note\n"
    imported, rows = run(write({"a.arff": text + "'x, y', ?, 0.5, 'not sad'\n"}))
    assert imported.features == ["a_sma"]
    assert rows.values.tolist() == [["x, y", "not sad", "0.5", ""]]
    with pytest.raises(InputError, match=r"(?s)row 8 +a_sma is 'loud'.*row 9 +has 2 values"):
        run(write({"a.arff": text + "x,loud,1,sad\nx,1\n"}))


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (r"'O\'Brien.wav'", "O'Brien.wav"),
        ("'O''Brien.wav'", "O'Brien.wav"),
        ('"a, b.wav"', "a, b.wav"),
        (r"'C:\\talks\new.wav'", r"C:\talks\new.wav"),
    ],
)
def test_arff_values_follow_arffs_own_quoting(write, run, written, name):
    header = "@relation x\n@attribute name string\n@attribute a_sma numeric\n@attribute c {y}\n"
    _, rows = run(write({"a.arff": f"{header}@data\n{written},1,y\n"}))
    assert rows.values.tolist() == [[name, "y", "1.0"]]
