import csv
import datetime
import math
import os

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.data_io.tables import table as tables
from eartune.data_io.tables.sheets import read_text
from eartune.data_io.tables.table import read_table, write_csv

COLUMNS = {"file": ["path"], "label": ["emotion"], "speaker": ["speaker_id"], "start": []}
CLEAN = "file,label,speaker,start\na.wav,NA,007,62.5\nb.wav,Ärger,None,1\n"
EXPECTED = [["a.wav", "NA", "007", 62.5], ["b.wav", "Ärger", "None", 1.0]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table.csv"


def read(path, text, encoding="utf-8", **options):
    path.write_bytes(text.encode(encoding))
    return read_table(path, COLUMNS, **options)


def content(table):
    cells = table.cells.assign(start=table.seconds("start"))
    assert not table.problems
    return cells[list(COLUMNS)].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("62.5", "62,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\r\n"),
        CLEAN.replace("62.5", '"62,5"'),
        CLEAN.replace("62.5", "0:01:02.5"),
        CLEAN.replace("62.5", "0 days 00:01:02.500000"),
        CLEAN.replace("file,label,speaker,start", " Path ,EMOTION,Speaker ID,Start (s)"),
        CLEAN.replace("b.wav", "file,label,speaker,start\nb.wav"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Speaker, label; and other notes\n\n" + CLEAN + ",,,\n\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tables_as_people_save_them_read_alike(path, text, encoding):
    assert content(read(path, text, encoding, required=["file"])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("a.wav,colère,José\nb.wav,dégoût,Noël", "cp1252"),
        ("a.wav,Ärger,Müller\nb.wav,Spaß,Jörg", "cp1252"),
        ("a.wav,гнев,Иван\nb.wav,радость,Мария", "cp1251"),
        ("a.wav,−0.25,1", "utf-8"),
        ("a.wav,怒,喜\n" * 20, "utf-8"),
        ("a.wav,👩‍🔧 ✅,Ärger", "utf-8"),
    ],
)
def test_text_keeps_its_letters(path, text, encoding):
    path.write_bytes(f"file,label,speaker\n{text}".encode(encoding))
    assert read_text(path) == f"file,label,speaker\n{text}"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_any_utf8_is_read_as_utf8(path, text):
    path.write_bytes(text.encode())
    assert read_text(path) == text


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write_row("A1", ["label", "means the emotion"])
        sheet = book.add_worksheet("Data")
        sheet.write_row("B3", ["Path", "Emotion", "Speaker", "Start"])
        sheet.write_row("B4", ["a.wav", "NA", "007"])
        clock = book.add_format({"num_format": "h:mm:ss.0"})
        sheet.write_datetime("E4", datetime.time(0, 1, 2, 500_000), clock)
        sheet.write_row("B6", ["b.wav", "joy", 3, 1])
    table = read_table(tmp_path / "book.xlsx", COLUMNS)
    assert content(table) == [EXPECTED[0], ["b.wav", "joy", "3", 1.0]]
    assert list(table.cells.index) == [4, 6]


def test_a_table_on_two_sheets_is_not_half_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name in ("train", "test"):
            book.add_worksheet(name).write_row("A1", ["file", "label"])
    with pytest.raises(InputError, match=r"several sheets \(train, test\)"):
        read_table(tmp_path / "book.xlsx", COLUMNS)


def test_problems_carry_the_rows_of_the_users_file(path):
    table = read(path, "Title\nfile,start\n\na.wav,soon\nb.wav,1,5\nc.wav,inf\n")
    table.seconds("start")
    assert sorted(row for row, _ in table.problems) == [4, 5, 6]


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_stray_quote_swallows_no_rows(path, separator):
    table = read(path, 'file,text\na,"well\nb,fine\nc,"No" she said\n'.replace(",", separator))
    assert table.cells["text"].tolist() == ['"well', "fine", '"No" she said']


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,250", "0,5"], [1.25, 0.5]),
        (["1,250", "0.5"], [1250, 0.5]),
        (["1.250,5", "2.000"], [1250.5, 2000]),
        (["1,250.5", "1 000"], [1250.5, 1000]),
        (["−1,5E-3", "--undefined--"], [-0.0015, math.nan]),
    ],
)
def test_a_columns_other_cells_tell_what_a_comma_means(path, cells, values):
    table = read(path, "file\tstart\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert table.numbers("start").tolist() == pytest.approx(values, nan_ok=True)
    assert not table.problems


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_quotes_that_open_and_close_in_different_rows_swallow_none(path, separator):
    texts = ['"It opens', "plain", 'and closes"', "last"]
    lines = [f"{number}.wav,{text},yes\n" for number, text in enumerate(texts)]
    table = read(path, "".join(["file,text,label\n", *lines]).replace(",", separator))
    assert table.cells["text"].to_dict() == dict(enumerate(texts, 2))


def test_a_cell_of_several_lines_stays_whole_beside_a_stray_quote(path):
    table = read(path, 'file,text\na.wav,"No" she said\nb.wav,"Well,\nyes, and no"\nc.wav,so\n')
    assert table.cells["text"].tolist() == ['"No" she said', "Well,\nyes, and no", "so"]


def test_quotes_in_two_columns_of_a_tsv_shift_no_cells(path):
    table = read(path, 'file\ttext\tnote\tlabel\na.wav\t"so\tloud"\tjoy\n')
    assert table.cells["label"].tolist() == ["joy"]


@pytest.mark.parametrize("form", ["lines", "list", "parquet"])
def test_json_and_parquet_read_like_text(path, form):
    frame = pd.DataFrame(EXPECTED, columns=["path", "emotion", "speaker", "start"])
    if form == "parquet":
        audio = [{"bytes": b"RIFF", "path": name} for name in frame["path"]]
        frame.assign(path=audio).to_parquet(path)
    else:
        frame.to_json(path, orient="records", lines=form == "lines")
    table = read_table(path, COLUMNS)
    assert content(table) == EXPECTED
    assert table.cells.index.tolist() == [1, 2]


def test_a_broken_json_line_is_named(path):
    with pytest.raises(InputError, match=r"row 3 +expected one JSON object"):
        read(path, '{"file": "a"}\n\n{"file": \n')


def test_an_ambiguous_number_is_not_guessed(path):
    table = read(path, 'file,start\na,"1,250"\n')
    assert table.numbers("start").isna().all()
    assert "'1,250'" in table.problems[0][1]


@given(st.integers(0, 200_000_000))
def test_every_spelling_of_a_time_is_the_same_number(path, milliseconds):
    delta = datetime.timedelta(milliseconds=milliseconds)
    seconds = delta.total_seconds()
    spellings = [delta, pd.Timedelta(delta), f"{milliseconds} ms", f"{seconds}s".replace(".", ",")]
    table = read(path, "file;start\n" + "".join(f"a;{time}\n" for time in spellings))
    assert table.seconds("start").tolist() == [seconds] * 4


def test_the_studys_column_names_beat_the_usual_ones(path):
    table = read(path, "label,mood,start\n1,joy,5\n", renamed={"label": "Mood", "start": ""})
    assert table.cells.iloc[0].to_dict() == {
        "label (column 1)": "1",
        "label": "joy",
        "start (column 3)": "5",
    }
    with pytest.raises(InputError, match="did you mean mood"):
        read_table(path, COLUMNS, renamed={"label": "moood"})


def test_a_missing_column_lists_those_found(path):
    with pytest.raises(InputError, match="no label column among file, mood"):
        read(path, "file;mood\na;b\n", required=["file", "label"])


def test_too_many_rows_are_refused(path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="limit of 1 rows"):
        read(path, CLEAN)


@given(st.lists(st.text("=+-@'\",;\t\r\n aé1", min_size=1).map(str.strip), min_size=1))
def test_written_text_is_no_formula_and_reads_back_unchanged(path, texts):
    write_csv(pd.DataFrame({"file": "a", "label": texts, "start": -1.5}), path)
    table = read_table(path, COLUMNS)
    assert table.cells["label"].tolist() == texts
    with path.open(encoding="utf-8-sig", newline="") as file:
        for _, label, start in list(csv.reader(file))[1:]:
            assert not label.startswith(tuple("=+-@")) or label[1:].isdigit()
            assert start == "-1.5"


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    target = tmp_path / "result.csv"
    target.write_text("old")
    mode = target.stat().st_mode
    with pytest.raises(OSError, match="full"), atomic(target) as temporary:
        temporary.write_text("ne")
        raise OSError("full")
    assert (os.listdir(tmp_path), target.read_text()) == (["result.csv"], "old")  # noqa: PTH208
    with atomic(target) as temporary:
        temporary.write_text("new")
    assert (target.read_text(), target.stat().st_mode) == ("new", mode)
