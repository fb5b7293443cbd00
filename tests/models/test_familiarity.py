import numpy as np
import pytest

from eartune.features.extraction import Features
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.models.familiarity import fit_familiarity

TABLE = Frontend(sets={"table": {}})


def speakers(rng, count, *, clips=20, frames=1, shift=0.0):
    """Synthetic features in which speakers differ as much as one speaker's clips do."""
    groups = np.repeat(np.arange(count), clips)
    voices = rng.normal(shift, 1, (count, 1, 200))[groups]
    matrices = (voices + rng.normal(0, 1, (len(groups), frames, 200))).astype(np.float32)
    return Features({"table": (Rows.of(list(matrices)),)}, [], len(groups)), groups


def warned_share(familiarity, features):
    return np.mean([warning is not None for warning in familiarity.warnings(features)])


@pytest.mark.parametrize("frames", [1, 5])
@pytest.mark.parametrize("count", [3, 8, 60])
def test_new_speakers_are_familiar_and_far_off_features_are_not(count, frames):
    rng = np.random.default_rng(0)
    familiarity = fit_familiarity(*speakers(rng, count, frames=frames), TABLE)
    assert warned_share(familiarity, speakers(rng, 50, clips=4, frames=frames)[0]) < 0.05
    assert warned_share(familiarity, speakers(rng, 5, frames=frames, shift=4)[0]) == 1


def test_words_alone_have_nothing_to_compare():
    features = Features({}, [("yes",), ("no",)], 2)
    assert fit_familiarity(features, ["", ""], Frontend(sets={"ngrams": {}})) is None
