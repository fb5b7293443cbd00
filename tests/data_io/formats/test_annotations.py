import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio.textgrid import IntervalTier, PointTier, Textgrid, openTextgrid

from eartune.data_io.errors import InputError
from eartune.data_io.formats.textgrid import write_textgrid

ELAN = """<ANNOTATION_DOCUMENT><HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v/film.mp4" MIME_TYPE="video/mp4"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a/day%201.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/>
</HEADER><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1000"/>
<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="2250"/><TIME_SLOT TIME_SLOT_ID="t3"/></TIME_ORDER>
<TIER TIER_ID="FA1" PARTICIPANT="Mother"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>look here</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a3" TIME_SLOT_REF1="t2" TIME_SLOT_REF2="t3">
<ANNOTATION_VALUE>oh</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="xds@FA1" PARENT_REF="FA1"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1"><ANNOTATION_VALUE>C</ANNOTATION_VALUE>
</REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
ticks = st.integers(0, 50).map(lambda tick: tick / 10)
intervals = st.tuples(ticks, ticks, st.sampled_from(["a", 'say "é"', "two\nlines"]))


@given(st.lists(intervals.filter(lambda interval: interval[0] < interval[1]), max_size=8))
def test_a_written_textgrid_keeps_every_interval_in_the_fewest_tiers(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "written.TextGrid"
    write_textgrid(path, {"talk": written, "talk 2": [(0, 1, "own")]}, 4.0)
    grid = openTextgrid(path, includeEmptyIntervals=False, reportingMode="error")
    lanes = [tier.entries for tier in grid.tiers if tier.name != "talk 2"]
    assert sorted(tuple(entry) for lane in lanes for entry in lane) == sorted(written)
    depths = [sum(a <= start < b for a, b, _ in written) for start, _, _ in written]
    assert len(lanes) == max(depths, default=1)
    assert [entry.label for entry in grid.getTier("talk 2").entries] == ["own"]


def test_a_textgrid_may_have_exponents_or_no_last_line_break(write, run):
    short = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n'
    source = write({"b.TextGrid": short + '"IntervalTier"\n"Mood"\n0\n2\n1\n0\n2\n"sad"'})
    write_textgrid(source / "a.TextGrid", {"mood": [(0.25, 1, "glad")], "x": [(0, 1, "y")]}, 1)
    text = (source / "a.TextGrid").read_text()
    (source / "a.TextGrid").write_text(text.replace("0.25", "5e-05"))
    _, rows = run(source, tiers=["mood"])
    assert list(zip(rows.label, rows.start.astype(float), strict=True)) == [
        ("glad", 0.00005),
        ("sad", 0),
    ]
    assert "The chosen tiers hold nothing in b.TextGrid." in run(source, tiers=["x"])[0].notes
    with pytest.raises(InputError, match="no tier mod"):
        run(source, tiers=["mod"])


def test_a_reference_tier_takes_times_speaker_and_words_from_its_parent(write, run):
    source = write({"notes/x.eaf": ELAN, "media/day 1.flac": "", "media/film.mp4": ""})
    _, rows = run(source, tiers=["xds@*"])
    assert rows.values.tolist() == [
        ["source/media/day 1.flac", "C", "Mother", "1.5", "2.75", "look here", "xds@FA1"]
    ]
    imported, _ = run(source)
    assert imported.classes == {"look here": 1}
    assert "no times of their own: left out 1" in " ".join(imported.notes)


@pytest.mark.parametrize(
    ("given", "channels"),
    [("AB", "01"), ("12", "01"), ("01", "01"), ("bb", "11"), ("22", "11"), ("11", "")],
)
def test_channels_count_from_zero_unless_they_are_a_filler(write, run, given, channels):
    _, rows = run(write({"a.stm": "".join(f"call {c} s 0 1 hi\n" for c in given)}))
    assert "".join(rows.get("channel", [])) == channels


def test_stm_tags_comments_and_gaps_are_not_speech(write, run):
    lines = [";; made up", "a 1 s 0 1 <o,f0,male> so", "a 1 inter_segment_gap 1 2 <o,,unknown>"]
    _, rows = run(write({"a.stm": "\r\n".join([*lines, "a\t1\ts\t2\t3\t<unk> it is"])}))
    assert rows.text.tolist() == ["so", "<unk> it is"]


def test_a_ctm_gives_the_words_of_an_overlap_corpus(write, run):
    _, rows = run(write({"a.ctm": "call A 0.1 0.2 no\ncall B 0.25 0.1 NA\n"}), format="ctm-words")
    assert rows.columns.tolist() == ["dialogue", "speaker", "start", "end", "word"]
    assert rows.values.tolist() == [
        ["call", "A", "0.1", "0.3", "no"],
        ["call", "B", "0.25", "0.35", "NA"],
    ]


def test_every_faulty_line_is_reported_at_once(write, run):
    with pytest.raises(InputError, match=r"(?s)row 2 .*3 fields.*row 3 .*'x'.*row 4 .*before"):
        run(write({"a.stm": "a 1 s 0 1 ok\na 1 s\na 1 s x 1 hi\na 1 s 2 1 hi\n"}))


@pytest.mark.parametrize("suffix", ["TextGrid", "eaf", "rttm", "stm", "ctm", "arff", "parquet"])
@pytest.mark.parametrize("text", ["", "<not this"])
def test_a_damaged_file_is_refused_by_name(write, run, suffix, text):
    with pytest.raises(InputError, match=f"a.{suffix}"):
        run(write({f"a.{suffix}": text}) / f"a.{suffix}")


def test_audio_of_the_same_name_is_told_apart_by_its_folder(write, run):
    labels = {f"labels/{who}/01_labels.txt": "0\t1\tsad\n2\t2\tpoint\n" for who in ("anna", "ben")}
    source = write(labels | dict.fromkeys(["wav/anna/01.wav", "wav/ben/01.wav"], ""))
    _, rows = run(source, pattern="{speaker}/*")
    assert rows.values[:, :3].tolist() == [
        ["source/wav/anna/01.wav", "sad", "anna"],
        ["source/wav/ben/01.wav", "sad", "ben"],
    ]
    (source / "wav/ben/01.wav").rename(source / "wav/ben/02.wav")
    imported, rows = run(source)
    assert rows.file.tolist() == ["source/wav/anna/01.wav", "source/labels/ben/01.wav"]
    assert "Audio not found for 1 of 2" in " ".join(imported.notes)


def test_audio_that_could_be_either_of_two_files_is_not_guessed(write, run):
    source = write({"a.txt": "0\t1\tsad\n", "close/a.wav": "", "far/a.wav": ""})
    with pytest.raises(InputError, match="could be"):
        run(source)
    assert run(source, audio=source / "far")[1].file.tolist() == ["source/far/a.wav"]


@pytest.mark.parametrize(
    "line", ["0,5\t2\tso sad", '"0.5"\t"2"\t"so sad"', "\ufeff\r\n5E-01\t2.0\tso sad \r\n\r\n"]
)
def test_audacity_labels_may_have_been_through_a_spreadsheet(write, run, line):
    assert run(write({"a.txt": line}))[1].values.tolist() == [
        ["source/a.wav", "so sad", "0.5", "2.0"]
    ]


@pytest.mark.parametrize("speaker", ["Speaker A", "Speaker 1"])
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.rttm", "SPEAKER team call 1 0.50 1.25 <NA> <NA> {} <NA> <NA>"),
        ("a.rttm", "SPEAKER\tteam call\t1\t0.50\t1.25\t<NA>\t<NA>\t{}\t0.9"),
        ("a.stm", "team call 1 {} 0.50 1.75 well 2 4 6"),
        ("a.ctm", "team call 1 0.50 1.25 {}x 0.9"),
    ],
)
def test_a_space_in_a_name_shifts_no_field(write, run, name, line, speaker):
    _, rows = run(write({name: line.format(speaker), "team call.wav": ""}))
    assert rows[["file", "start", "end"]].values.tolist() == [
        ["source/team call.wav", "0.5", "1.75"]
    ]
    assert (rows.label[0][:-1] if name == "a.ctm" else rows.speaker[0]) == speaker


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_textgrids_signs_and_labels_are_read_as_praat_reads_them(tmp_path, run, form, encoding):
    labels = ["that item [laugh]", "IntervalTier", 'intervals [2]: "é" ! 5']
    grid = Textgrid()
    grid.addTier(PointTier("no points", [], -1, 3))
    grid.addTier(PointTier("points", [(1, "peak")], -1, 3))
    entries = [(-1, -0.5, "before"), (-0.5, 1, labels[0]), (1, 2, labels[1]), (2.5, 3, labels[2])]
    grid.addTier(IntervalTier("talk", entries, -1, 3))
    path = tmp_path / "a.TextGrid"
    grid.save(path, form, includeBlankSpaces=True)
    text = path.read_text("utf-8")
    path.write_text(text, encoding)
    _, rows = run(path)
    assert rows.label.tolist() == labels
    assert rows.start.astype(float).tolist() == [0, 1, 2.5]
    path.write_text(text[: text.index("2.5")], encoding)
    with pytest.raises(InputError, match="not a readable TextGrid"):
        run(path)
