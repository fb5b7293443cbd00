"""Real files of every format, against the facts that their index lists."""

import csv
import re

import pandas as pd
import pytest

FORMATS = {
    "textgrid": "textgrid",
    "eaf": "elan",
    "rttm": "rttm",
    "stm": "stm",
    "ctm": "ctm",
    "audacity": "audacity",
    "kaldi": "kaldi",
    "audformat": "audformat",
    "opensmile-arff": "opensmile-arff",
    "opensmile-csv": "opensmile-csv",
}


def listed(shared, kind):
    with (shared / "formats/index.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(row["format"].startswith(tuple(FORMATS)) for row in rows)
    chosen = [row for row in rows if row["format"].startswith(kind)]
    assert chosen
    return [(shared / "formats" / row["file"], row) for row in chosen]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_sample_gives_its_listed_facts(shared, run, kind):
    for path, facts in listed(shared, kind):
        label = "text" if "Label is the text" in facts["notes"] else None
        imported, rows = run(path, label=label, keep_unlabelled=True)
        assert (imported.format, imported.rows) == (FORMATS[kind], int(facts["segments"])), path
        counts = {
            "recordings": rows["file"].nunique() if "file" in rows else None,
            "files": rows["file"].nunique() if "file" in rows else None,
            "speakers": len(imported.speakers),
            "features": len(imported.features),
            "empty label cells": sum(rows.label == ""),
            "lines without text": sum(rows.label == ""),
            "zero-length words": sum(rows.start == rows.end) if "end" in rows else None,
        }
        for name, count in re.findall(rf"({'|'.join(counts)}): (\d+)", facts["notes"]):
            assert counts[name] == int(count), (path, name)
        if first := re.search(r"first feature (\S+)=([-+.e\d]+\d)", facts["notes"]):
            assert imported.features[0] == first[1]
            assert float(rows[first[1]][0]) == float(first[2])
        if facts["tiers"]:
            _, rows = run(path, tiers=[facts["checked_tier"]], keep_unlabelled=True)
        for which, row in (("first", rows.iloc[0]), ("last", rows.iloc[-1])):
            assert row["label"] == facts[f"{which}_label"].replace("?", "", kind.count("arff"))
            for edge in ("start", "end"):
                time, expected = row.get(edge, ""), facts[f"{which}_{edge}"]
                assert float(time or -1) == pytest.approx(float(expected or -1), abs=1e-9), path


@pytest.mark.parametrize("kind", ["textgrid", "eaf"])
def test_every_tier_has_its_listed_size(shared, run, kind):
    for path, facts in listed(shared, kind):
        tiers = re.search(r"(?i)per tier: (.*?\d)\.", facts["notes"])[1].split("; ")
        assert len(tiers) == int(facts["tiers"])
        sizes = (re.fullmatch(r"(.*) (\d+)(/\d+)?", t) for t in tiers if "(points)" not in t)
        _, rows = run(path, tiers=["*"], keep_unlabelled=True)
        expected = {size[1].strip(): int(size[2]) for size in sizes if size[2] != "0"}
        assert rows.tier.value_counts().to_dict() == expected, path


def test_columns_before_the_features_are_kept_as_text(shared, run):
    imported, rows = run(shared / "formats/opensmile/egemaps.csv", label="test", speaker="item")
    assert len(imported.features) == 88
    assert imported.features[-1] == "equivalentSoundLevel_dBp"
    assert rows[imported.features[0]].iloc[[0, -1]].tolist() == ["27.72844", "20.81095"]
    assert (rows.label[0], rows.speaker[0]) == ("132", "01")


def test_a_database_gives_each_tables_part(shared, run):
    database = shared / "formats/audformat/unittest-db"
    for tiers, part in (([], "dev"), (["files"], "train")):
        imported, rows = run(database, tiers=tiers)
        assert (imported.rows, set(rows.split)) == (100 - 29, {part})


@pytest.mark.parametrize("corpus", ["emodb", "ravdess"])
def test_coded_file_names_give_the_corpus_own_labels(shared, run, tmp_path, corpus):
    imported, rows = run(shared / "data" / corpus)
    known = pd.read_csv(shared / "data" / corpus / "manifest.csv", dtype=str).sort_values("file")
    assert imported.format == corpus
    assert rows.label.tolist() == known.label.tolist()
    assert rows.speaker.tolist() == known.speaker.str.lstrip("a").tolist()
    assert (tmp_path / rows.file[0]).samefile(shared / "data" / corpus / known.file.iloc[0])
