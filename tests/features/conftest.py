import pytest
import soundfile

from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.features.cache import cache_folder


@pytest.fixture
def corpus_of(tmp_path, monkeypatch):
    """Makes a corpus of some signals, with an empty cache."""
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))

    def make(signals, rate=16_000):
        for number, signal in enumerate(signals):
            soundfile.write(tmp_path / f"{number}.wav", signal, rate, "FLOAT")
        rows = [f"{number}.wav,a" for number in range(len(signals))]
        (tmp_path / "clips.csv").write_text("\n".join(["file,label", *rows]))
        return load_corpus("c", CorpusSource(manifest=tmp_path / "clips.csv"), cache_folder())

    return make
