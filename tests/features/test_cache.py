import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features.cache import (
    TEMPORARY_CACHE,
    Store,
    cache_folder,
    cached_sets,
    clear_cache,
    made_once,
)
from eartune.features.extraction import Extraction
from eartune.features.sets import Frontend
from eartune.features.signal import LogMel

LOGMEL = Frontend(sets={"logmel": {}})
SIGNALS = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 4000)).astype(np.float32)
NOBODY = 65534


def write(names):
    for name in names:
        (cache_folder() / name).parent.mkdir(parents=True, exist_ok=True)
        (cache_folder() / name).write_text("content")
    return {cache_folder() / name for name in names}


def files():
    return {path for path in cache_folder().rglob("*") if path.is_file()}


def convert(folder):
    (folder / "weights").write_text("converted")


def test_clearing_deletes_what_eartune_wrote_and_nothing_else(corpus_of, tmp_path):
    corpus = corpus_of(SIGNALS)
    survey_memory = files()
    Extraction([corpus], LOGMEL).finish()
    (logmel,) = cached_sets()
    made_once("an-encoder", convert)
    shard, digest = "0123456789ab-01234567-12-34", "0123456789abcdef0123"
    write(
        [
            f"features/compare-0123456789abcdef/{shard}.f32",
            f"whisper/digest-{digest}/digest",
            f"whisper/digest-{digest}.lock",
            f"whisper/encoder-{digest}.partial/636f6e7631.npy",
            f"whisper/ctranslate2-{digest}-{digest}/model.bin",
        ]
    )
    users = write(
        [
            "features/my-notes/draft.txt",
            "features/a-file",
            "features/mfcc-0123456789abcdef/train.index",
            f"features/{logmel.folder.name}/README",
            "whisper/large-v3.pt",
            f"whisper/encoder-{digest}/notes.txt",
            "encoders/mine/weights",
            "encoders/an-encoder/notes.txt",
            f"elsewhere/{shard}.f32",
        ]
    )
    (cache_folder() / "features/linked-0123456789abcdef").symlink_to(cache_folder() / "elsewhere")
    cleared = [cached.feature_set for cached in clear_cache()]
    assert cleared == ["compare", "logmel", "encoders", "encoders"]
    assert files() == users | survey_memory
    assert not cached_sets()
    assert (made_once("an-encoder", convert) / "weights").read_text() == "converted"


def test_entries_of_the_first_release_are_still_found():
    assert Store.of(LogMel(), "logmel").folder.name == "logmel-455f2cc5dc9459ce"


@contextmanager
def read_only(root):
    """Nothing under `root` can be written. Root ignores permissions, so it becomes another user."""
    modes = {path: path.stat().st_mode for path in (root, *root.rglob("*"))}
    for path in modes:
        path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path, mode in modes.items():
            path.chmod(mode)


@pytest.mark.skipif(os.name == "nt", reason="a folder's mode does not stop writing on Windows")
class TestReadOnlyCache:
    @pytest.fixture
    def tmp_path(self, monkeypatch):
        """A folder that another user can reach."""
        monkeypatch.setenv(TEMPORARY_CACHE, "")
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)

    def test_it_is_read_and_what_it_lacks_is_extracted(self, corpus_of, tmp_path):
        corpus = corpus_of(SIGNALS)
        Extraction([corpus.take([0])], LOGMEL).finish()
        with read_only(tmp_path):
            extraction = Extraction([corpus], LOGMEL)
            (rows,) = extraction.finish()[0].numeric["logmel"]
            assert extraction.misses == 1
            for number, signal in enumerate(SIGNALS):
                np.testing.assert_array_equal(rows[number], LogMel().extract(signal)["logmel"])
            with pytest.raises(InputError, match="cannot be cleared"):
                clear_cache()

    def test_an_encoder_is_converted_once_elsewhere(self, corpus_of, tmp_path):
        with read_only(tmp_path):
            folder = made_once("an-encoder", convert)
            assert (folder / "weights").read_text() == "converted"
            assert made_once("an-encoder", pytest.fail) == folder
