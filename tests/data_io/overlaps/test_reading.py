import numpy as np
import pytest
import soundfile

from eartune.data_io.corpus import Clip
from eartune.data_io.errors import InputError
from eartune.data_io.overlaps import OverlapOptions, read_overlaps

HEADERS = {
    "overlaps": "dialogue,start,end,overlapper,overlappee,label",
    "words": "dialogue,speaker,start,end,word",
    "recordings": "dialogue,speaker,file,channel,offset",
}
OVERLAP = "07,2.0,2.5,ann,bob,competitive"
WORDS = "07,bob,1.0,1.9,so\n07,bob,1.9,2.5,None\n07,ann,2.0,2.4,wait"
STEREO = "07,bob,stereo.wav,0,\n07,ann,stereo.wav,1,"


@pytest.fixture
def read(tmp_path):
    soundfile.write(tmp_path / "stereo.wav", np.zeros((40_000, 2)), 8000)
    for name, rate in (("a", 8000), ("b", 8000), ("slow", 4000)):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(5 * rate), rate)

    def read(overlaps=OVERLAP, words=WORDS, recordings=STEREO, **options):
        for name, rows in (("overlaps", overlaps), ("words", words), ("recordings", recordings)):
            if rows is not None:
                options[name] = tmp_path / f"{name}.csv"
                own_header = rows.lower().startswith(("dialogue", "calls"))
                options[name].write_text(rows if own_header else f"{HEADERS[name]}\n{rows}\n")
        return read_overlaps("calls", OverlapOptions(**options))

    return read


def test_an_overlap_is_two_clips_and_two_texts_with_the_overlapper_first(read, tmp_path):
    corpus = read(f"{HEADERS['overlaps']},split,topic\n{OVERLAP},Test,bills")
    file = str(tmp_path / "stereo.wav")
    assert corpus.unit == "dialogue"
    assert corpus.examples.iloc[0].to_dict() == {
        "row": 2,
        "fold": "",
        "decision": "",
        "name": "07 2",
        "label": "competitive",
        "group": "07",
        "split": "test",
        "clips": (Clip(file, 1.7, 2.8, 1), Clip(file, 1.7, 2.8, 0)),
        "texts": ("wait", "None"),
    }
    assert corpus.columns["topic"].tolist() == ["bills"]


def test_channel_order_ignores_roles(read):
    example = read(channels="channel").examples.iloc[0]
    assert [clip.channel for clip in example["clips"]] == [0, 1]
    assert example["texts"] == ("None", "wait")


def test_offsets_shift_clips_and_context_stops_at_a_recordings_edge(read):
    corpus = read(words=None, recordings="07,ann,a.wav,,1.9\n07,bob,b.wav,,-2.4")
    assert [clip[1:3] for clip in corpus.examples["clips"][0]] == [(0, 0.9), (4.2, 5)]
    assert corpus.examples["texts"][0] == ()


def test_first_moments_have_one_length_whatever_the_overlaps(read):
    corpus = read(f"{OVERLAP}\n07,2.0,2.1,ann,bob,other", first=0.5, snap=False)
    assert {clip[1:3] for clips in corpus.examples["clips"] for clip in clips} == {(1.8, 2.5)}


@pytest.mark.parametrize("tables", [{}, {"recordings": None}, {"words": "07,bob,0,1,so"}])
def test_an_overlap_with_no_words_is_valid(read, tables):
    assert read("07,4.0,4.5,ann,bob,laugh", **tables).examples["texts"][0] == ("", "")


def test_without_audio_the_key_is_the_overlap_and_not_its_label_or_row(read):
    other = "07,2.0,2.5,bob,ann,competitive"
    first = read(f"{OVERLAP}\n{other}", recordings=None).examples
    again = read(f"{other}\n07,2.00,0:00:02.5,ann,bob,relabelled", recordings=None).examples
    assert first["key"].tolist() == again["key"].tolist()[::-1]
    assert first["key"].is_unique
    assert first["clips"].tolist() == [(), ()]


def test_a_name_is_the_same_in_any_letter_case(read):
    typed = read(words=WORDS.replace("bob,1.9", "Bob,1.9"), recordings=STEREO.replace("ann", "ANN"))
    assert typed.examples.equals(read().examples)


def test_tables_as_a_european_spreadsheet_saves_them(read):
    saved = read(
        "Calls in May\n\nDialogue;Start (s);End (s);Overlapper;Overlappee;Label\n"
        "07;2,0;2,5;ann; bob;competitive\n;;;;;\n",
        recordings="Dialogue;Speaker;File;Channel\n07;bob;.\\stereo.wav;left\n07;ann;stereo.wav;R",
    )
    assert saved.examples.drop(columns="row").equals(read().examples.drop(columns="row"))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"overlaps": "07,4.8,5.5,ann,bob,x"}, r"row 2 +4.8 to 5.5 s is outside stereo.wav"),
        ({"overlaps": "07,2,3,anne,bob,x"}, r"row 2 +unknown speaker: anne .*mean ann\?"),
        ({"overlaps": "07,2,3,eve,bob,x", "recordings": None}, r"row 2 +unknown speaker: eve"),
        ({"overlaps": "7,2,3,ann,bob,x"}, r"row 2 +dialogue 7 is not in the recordings"),
        ({"overlaps": "07,2,3,bob,bob,x"}, r"row 2 +overlapper and overlappee are both bob"),
        ({"overlaps": "07,3,2,ann,bob,x"}, r"row 2 +end \(2\) is not after start \(3\)"),
        ({"overlaps": "07,,2,ann,bob,x"}, r"row 2 +start is empty"),
        ({"overlaps": ""}, r"lists no overlaps"),
        ({"overlaps": "07,2000,2500,ann,bob,x"}, r"(?s)overlaps.csv.*row 2 .*milliseconds"),
        ({"overlaps": f"{OVERLAP}\n{OVERLAP}\n07,2000,2050,ann,bob,x"}, r"row 4 .*milliseconds"),
        ({"words": "07,ann,2000,2400,wait"}, r"(?s)words.csv.*row 2 .*milliseconds"),
        (
            {"words": WORDS.replace("ann", "A")},
            r"row 2 +unknown speaker: ann is not in the words",
        ),
        ({"words": f"{WORDS}\n07,ann.,3,4,hi"}, r"row 5 +07 has both ann and ann\."),
        ({"words": WORDS.replace("07", "7")}, r"row 2 +dialogue 07 is not in the words"),
        ({"recordings": "07,ann,a.wav,0,\n07,bob,a.wav,1,"}, r"row 3 +a.wav is mono"),
        ({"recordings": "07,ann,a.wav,,\n07,bob,a.wav,,"}, r"row 3 +a.wav is mono"),
        ({"recordings": "07,ann,stereo.wav,,\n07,bob,stereo.wav,,"}, r"row 3 .*own channel"),
        ({"recordings": "07,ann,stereo.wav,1,\n07,bob,stereo.wav,2,"}, r"row 3 .*counted from 0"),
        ({"recordings": "07,ann,a.wav,,\n07,bob,b.wav,,2051"}, r"row 3 .*milliseconds"),
        ({"recordings": "07,ann,a.wav,,\n07,bob,slow.wav,,"}, r"row 3 .*4000 Hz"),
        ({"recordings": "07,ann,a.wav,,\n07,ann,b.wav,,"}, r"row 3 .*also in row 2"),
        ({"words": None, "recordings": None}, r"words or recordings"),
    ],
)
def test_bad_input_is_named_with_its_row(read, tables, message):
    with pytest.raises(InputError, match=message):
        read(**tables)


def test_problems_of_all_three_files_come_at_once(read):
    with pytest.raises(InputError) as caught:
        read(
            "07,2,3,ann,bob,\n07,9,10,ann,bob,x", "07,ann,soon,2,hi", f"{STEREO}\n08,cy,gone.wav,,"
        )
    for part in ("label is empty", "outside stereo.wav", "'soon'", "gone.wav does not exist"):
        assert part in str(caught.value)
