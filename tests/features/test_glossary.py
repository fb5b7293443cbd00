from collections import Counter

import pytest

from eartune.features.glossary import meaning_of
from eartune.features.sets import extractor_class

SETS = ["compare", "compare-lld", "egemaps", "egemaps-lld", "overlap-acoustic", "voice"]
GROUPS = {"pitch", "loudness", "voice quality", "spectrum", "timing"}


@pytest.mark.parametrize("feature_set", SETS)
def test_every_built_in_feature_has_a_group_and_plain_words(feature_set):
    for name in extractor_class(feature_set)().names(feature_set):
        group, description = meaning_of(name)
        assert group in GROUPS, name
        assert description, name
        # A functional without a translation would show as it is.
        assert name.split("_")[-1] not in description.split(": ")[1:] or name.endswith(
            ("range", "skewness", "flatness")
        ), name


def test_the_groups_of_egemaps_have_the_sizes_that_its_names_give():
    groups = Counter(
        meaning_of(name).group for name in extractor_class("egemaps")().names("egemaps")
    )
    assert groups == {"pitch": 10, "loudness": 11, "voice quality": 10, "spectrum": 51, "timing": 6}


@pytest.mark.parametrize(
    ("name", "group", "words"),
    [
        (
            "slopeUV500-1500_sma3nz_amean",
            "spectrum",
            "from 500 to 1500 Hz in unvoiced sounds: mean",
        ),
        ("mfcc_sma_de[13]_quartile2", "spectrum", "change in shape of the spectrum (MFCC 13)"),
        ("F0final_sma_ff0_meanSegLen", "timing", "mean length of its stretches"),
        ("praat_f0travel_mean", "pitch", ""),
        ("praat_f1_median", "spectrum", ""),
        ("Jitter (%)", "voice quality", ""),
        ("npvi_total", "timing", ""),
        ("f1", "other", ""),
        ("f017", "other", ""),
        ("forms_filled", "other", ""),
    ],
)
def test_names_are_read_as_a_phonetician_would(name, group, words):
    assert meaning_of(name).group == group
    assert words in meaning_of(name).description
