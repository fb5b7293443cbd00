"""A user's own extractor, edited between commands."""

import importlib
import sys

import numpy as np
import pytest

from eartune.data_io.errors import InputError
from eartune.features.cache import cached_sets
from eartune.features.extraction import Extraction
from eartune.features.plugins import code_digest
from eartune.features.sets import Frontend
from eartune.features.signal import LogMel

NAME = "my_extractor:Scaled"
FRONTEND = Frontend(sets={NAME: {}})
FILES = {
    "my_extractor.py": """
import numpy as np
from eartune.features.extractor import Extractor

class Scaled(Extractor):
    vectors = ("scaled",)
    def version(self): return "1"
    def names(self, feature_set): return ["peak"]
    def extract(self, signal):
        from my_lab.tools import gains
        return {"scaled": np.full((1, 1), signal.max() * gains.GAIN * 1)}
""",
    "my_lab/__init__.py": "",
    "my_lab/tools/gains.py": "from ..constants import GAIN",
    "my_lab/constants.py": "GAIN = 1",
    "my_lab/unused.py": "GAIN = 1",
}


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes the user's code, with one file changed, and forgets it as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for module in [name for name in sys.modules if name.startswith(("my_extractor", "my_lab"))]:
            del sys.modules[module]
        importlib.invalidate_caches()

    def write(changed=None, old="", new=""):
        for name, text in FILES.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            content = text.replace(old, new) if name == changed else text
            (tmp_path / name).write_bytes(content.encode())
        forget()

    write()
    yield write
    forget()


def extracted(corpus):
    extraction = Extraction([corpus], FRONTEND)
    return extraction.misses, extraction.finish()[0].numeric[NAME][0][0].item()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("my_extractor.py", "* 1", "* 2"), (1, 1.0)),
        (("my_lab/constants.py", "1", "3"), (1, 1.5)),
        (("my_lab/unused.py", "1", "3"), (0, 0.5)),
        (("my_extractor.py", "\n", "\r\n"), (0, 0.5)),
    ],
)
def test_an_edit_that_can_matter_is_a_miss_and_a_change(corpus_of, edit, change, expected):
    corpus = corpus_of([np.linspace(0, 0.5, 800)])
    assert extracted(corpus) == (1, 0.5)
    recorded = FRONTEND.version(NAME)
    edit(*change)
    assert extracted(corpus) == expected
    assert FRONTEND.has_changed(NAME, recorded) == bool(expected[0])


def test_a_worker_with_newer_code_never_caches_under_the_old_key(corpus_of, edit):
    extraction = Extraction([corpus_of([np.linspace(0, 0.5, 800)])], FRONTEND)
    edit("my_lab/constants.py", "1", "3")
    code_digest.cache_clear()
    with pytest.raises(InputError, match="has changed"):
        extraction.finish()
    assert not cached_sets()


def test_a_model_that_recorded_no_code_is_judged_by_its_version(edit):
    assert not FRONTEND.has_changed(NAME, "1")
    assert FRONTEND.has_changed(NAME, "0")


def test_a_class_without_a_file_is_judged_by_its_methods():
    def defined(body):
        namespace = {"__name__": "notebook"}
        exec(f"class Mine:\n def extract(self): return {body}", namespace)
        return code_digest(namespace["Mine"])

    assert defined("[x * 2 for x in self]") == defined("[x * 2 for x in self]")
    assert defined("[x * 2 for x in self]") != defined("[x * 3 for x in self]")
    assert code_digest(LogMel) == ""
