import pytest
from projects import OVERWRITTEN, unpack

import eartune


@pytest.fixture
def old_home(tmp_path):
    """The home of `projects.OVERWRITTEN`, whose other files lie in `tmp_path`."""
    return unpack(OVERWRITTEN, tmp_path)


@pytest.fixture
def answers(tmp_path, old_home):
    """Gives a model's probabilities for the rows of that project's table."""

    def predict(reference):
        model = eartune.load_model(reference, home=old_home)
        return model.predict(tmp_path / "table.csv")["yes"].tolist()

    return predict
