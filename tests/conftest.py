import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("EARTUNE_TEST_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the open corpora (`data/`) and annotation samples (`formats/`)."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the open corpora are absent: set EARTUNE_TEST_DATA to their folder")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep tests away from the user's cache, home and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARTUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("EARTUNE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield
