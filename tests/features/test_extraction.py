import pickle

import numpy as np
import pytest
import soundfile

from eartune.data_io.corpora.sources import CorpusSource, load_corpus
from eartune.data_io.errors import InputError
from eartune.features.cache import cache_folder, cached_sets, clear_cache
from eartune.features.extraction import Extraction
from eartune.features.sets import Frontend
from eartune.features.signal import LogMel

LOGMEL = Frontend(sets={"logmel": {}})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EARTUNE_CACHE", str(tmp_path / "cache"))
    for number, name in enumerate(["a/x.wav", "b/x.wav", "b/y.wav"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, noise(number), 16_000, "FLOAT")
    return tmp_path


def noise(seed):
    return np.random.default_rng(seed).uniform(-0.5, 0.5, 4000 + 800 * seed).astype(np.float32)


def extracted(folder, rows, frontend=LOGMEL, header="file"):
    (folder / "m.csv").write_text("\n".join([f"{header},label", *(f"{row},a" for row in rows)]))
    corpus = load_corpus("c", CorpusSource(manifest=folder / "m.csv"), cache_folder())
    extraction = Extraction([corpus], frontend)
    return extraction.misses, extraction.finish()[0].numeric[next(iter(frontend.sets))][0]


def test_a_reordered_manifest_on_a_warm_cache_keeps_each_clip_its_features(folder):
    assert extracted(folder, ["a/x.wav", "b/x.wav", "b/y.wav"])[0] == 3
    misses, rows = extracted(folder, ["b/y.wav", "a/x.wav", "b/x.wav"])
    assert misses == 0
    for place, seed in enumerate([2, 0, 1]):
        np.testing.assert_array_equal(rows[place], LogMel().extract(noise(seed))["logmel"])


def test_a_renamed_file_is_a_hit_but_another_segment_or_rate_is_not(folder):
    extracted(folder, ["a/x.wav"])
    (folder / "a/x.wav").rename(folder / "z.wav")
    assert extracted(folder, ["z.wav"])[0] == 0
    assert extracted(folder, ["z.wav,0,0.1"], header="file,start,end")[0] == 1
    assert extracted(folder, ["z.wav"], Frontend(sets={"logmel": {"sample_rate": 8000}}))[0] == 1


def test_functionals_bring_their_descriptors_into_the_cache(folder):
    extracted(folder, ["a/x.wav"], Frontend(sets={"compare": {}}))
    misses, rows = extracted(folder, ["a/x.wav"], Frontend(sets={"compare-lld": {}}))
    assert (misses, rows.width) == (0, 130)


def test_a_flipped_bit_costs_only_its_own_clip(folder):
    files = ["a/x.wav", "b/x.wav"]
    expected = extracted(folder, files)[1][0].copy()
    (shard,) = cache_folder().rglob("*.f32")
    with shard.open("rb+") as file:
        file.write(b"\x01\x02")
    misses, rows = extracted(folder, files)
    assert misses == 1
    np.testing.assert_array_equal(rows[0], expected)


def test_workers_are_sent_places_and_not_features(folder):
    rows = extracted(folder, ["a/x.wav", "b/x.wav"])[1]
    sent = pickle.dumps(rows)
    assert len(sent) < rows[0].nbytes / 4
    np.testing.assert_array_equal(pickle.loads(sent)[1], rows[1])


def test_clearing_one_set_leaves_the_others(folder):
    extracted(folder, ["a/x.wav"], Frontend(sets={"logmel": {}, "waveform": {}}))
    clear_cache("logmel")
    assert [cached[:2] for cached in cached_sets()] == [("waveform", 1)]


def test_a_users_own_recogniser_columns_stand_in_for_whisper(folder):
    header = "file,ASR confidence,asr_hypotheses,asr_words,asr_duration"
    frontend = Frontend(sets={"asr-meta": {"model": "no/such-model"}})
    misses, rows = extracted(folder, ['a/x.wav,"0,5",3,4,1.25'], frontend, header)
    assert (misses, rows[0].tolist()) == (0, [[0.5, 3, 4, 1.25]])
    with pytest.raises(InputError, match=r"row 2 .*asr_words.*'many'"):
        extracted(folder, ["a/x.wav,0.5,3,many,1"], frontend, header)
