"""The same three segments, written in each annotation format, import alike."""

import pytest

SEGMENTS = [(0.25, 1.5, "laugh"), (1.5, 2.0, "Ärger"), (61.125, 62.5, "laugh")]


def lines(template):
    """The template, filled in once for each segment."""
    return "".join(
        template.format(
            number=number,
            start=start,
            end=end,
            duration=end - start,
            label=label,
            start_ms=round(1000 * start),
            end_ms=round(1000 * end),
        )
        + "\n"
        for number, (start, end, label) in enumerate(SEGMENTS, 1)
    )


PRAAT = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
LONG_TEXTGRID = (
    f"{PRAAT}xmin = 0\nxmax = 70\ntiers? <exists>\nsize = 1\nitem []:\n    item [1]:\n"
    '        class = "IntervalTier"\n        name = "events"\n        xmin = 0\n        xmax = 70\n'
    "        intervals: size = 3\n"
) + lines('intervals [{number}]:\n  xmin = {start} \n  xmax = {end} \n  text = "{label}" ')
SHORT_TEXTGRID = f'{PRAAT}0\n70\n<exists>\n1\n"IntervalTier"\n"events"\n0\n70\n3\n' + lines(
    '{start}\n{end}\n"{label}"'
)
ELAN_SLOTS = lines(
    '<TIME_SLOT TIME_SLOT_ID="s{number}" TIME_VALUE="{start_ms}"/>'
    '<TIME_SLOT TIME_SLOT_ID="e{number}" TIME_VALUE="{end_ms}"/>'
)
ELAN_ANNOTATIONS = lines(
    '<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{number}" TIME_SLOT_REF1="s{number}" '
    'TIME_SLOT_REF2="e{number}"><ANNOTATION_VALUE>{label}</ANNOTATION_VALUE>'
    "</ALIGNABLE_ANNOTATION></ANNOTATION>"
)
ELAN = (
    f"<ANNOTATION_DOCUMENT><TIME_ORDER>{ELAN_SLOTS}</TIME_ORDER>"
    f'<TIER TIER_ID="events">{ELAN_ANNOTATIONS}</TIER></ANNOTATION_DOCUMENT>'
)
KALDI = {
    "wav.scp": "talk talk.wav\n",
    "segments": lines("u{number} talk {start} {end}"),
    "utt2label": lines("u{number} {label}"),
}
AUDFORMAT = {
    "db.yaml": "tables:\n  events: {type: segmented}\n",
    "db.events.csv": "file,start,end,label\n" + lines("talk.wav,{start},{end},{label}"),
}
RTTM = lines("SPEAKER talk 1 {start} {duration} <NA> <NA> {label} <NA> <NA>")
SOURCES = [
    ("textgrid", {"talk.TextGrid": LONG_TEXTGRID}),
    ("textgrid", {"talk.TextGrid": SHORT_TEXTGRID}),
    ("elan", {"talk.eaf": ELAN}),
    ("rttm", {"all.rttm": RTTM}),
    ("stm", {"all.stm": lines("talk 1 anna {start} {end} <o,f0,female> {label}")}),
    ("ctm", {"all.ctm": lines("talk 1 {start} {duration} {label} 0.9")}),
    ("audacity", {"talk.txt": lines("{start}\t{end}\t{label}\n\\\t100.0\t4000.0")}),
    ("kaldi", KALDI),
    ("audformat", AUDFORMAT),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(("format", "files"), SOURCES, ids=[format for format, _ in SOURCES])
def test_each_format_gives_the_segments_that_were_written(write, run, format, files, line_end):
    files = {name: text.replace("\n", line_end) for name, text in files.items()}
    source = write(files | {"talk.wav": ""})
    imported, rows = run(source, label="text" if format == "stm" else None)
    assert imported.format == format
    assert set(rows.file) == {"source/talk.wav"}
    segments = zip(rows.start.astype(float), rows.end.astype(float), rows.label, strict=True)
    assert list(segments) == SEGMENTS


def test_emodbs_codes_give_the_emotion_and_the_speaker(write, run):
    imported, rows = run(write(["wav/03a01Fa.wav", "wav/08b02Tb.wav"]))
    assert imported.format == "emodb"
    assert rows[["label", "speaker", "gender"]].values.tolist() == [
        ["happiness", "03", "male"],
        ["sadness", "08", "female"],
    ]
