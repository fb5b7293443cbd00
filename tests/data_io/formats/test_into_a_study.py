"""What an import writes is what a study reads."""

from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.corpus import Clip
from eartune.data_io.formats import import_corpus


def test_a_manifest_written_elsewhere_leads_to_the_same_segments(write, tmp_path):
    turns = "SPEAKER -é 2 0.1 0.2 <NA> <NA> =NA <NA>\nSPEAKER -é 1 1 2 <NA> <NA> 007 <NA>\n"
    source = write({"turns.rttm": turns, "audio/-é.flac": ""})
    imported = import_corpus(source, tmp_path / "new/place/manifest.csv", speaker="recording")
    examples = read_corpus("calls", CorpusSource(manifest=imported.path)).examples
    file = str(source / "audio/-é.flac")
    assert examples.clips.tolist() == [(Clip(file, 0.1, 0.3, 1),), (Clip(file, 1, 3, 0),)]
    assert examples.label.tolist() == ["=NA", "007"]
    assert examples.group.tolist() == ["-é", "-é"]


def test_an_imported_feature_table_is_a_table_corpus(write, tmp_path):
    table = "Speaker ID,Emotion,mfcc_sma[1]_amean,F0_sma_amean\n01,sad,-1.5e-01,\n02,glad,2,3\n"
    imported = import_corpus(write({"a.csv": table}), tmp_path / "table.csv")
    source = CorpusSource(table=imported.path, feature_columns=imported.features)
    corpus = read_corpus("features", source)
    assert corpus.examples[["label", "group"]].values.tolist() == [["sad", "01"], ["glad", "02"]]
    assert corpus.values.fillna(9).astype(float).round(6).values.tolist() == [[-0.15, 9], [2, 3]]
