"""Labelling new audio with a classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.audio import as_signal, read_clip
from eartune.data_io.corpus import Clip, Floats
from eartune.features.extraction import features_of_signals
from eartune.models.classifier import Classifier

Audio = str | Path | np.ndarray


def predict(
    classifier: Classifier, audio: Audio | Sequence[Audio], rate: int | None
) -> pd.DataFrame:
    items = [audio] if isinstance(audio, Audio) else list(audio)
    signals = [
        (as_signal(own), rate or 0) if isinstance(own, np.ndarray) else read_clip(Clip(str(own)))
        for own in items
    ]
    probabilities = classifier.probabilities(features_of_signals(signals, classifier.frontend))
    return table(classifier, probabilities, pd.Index(map(str, items), name="file"))


def table(classifier: Classifier, probabilities: Floats, index: pd.Index) -> pd.DataFrame:
    frame = pd.DataFrame(probabilities.astype(float), index, list(classifier.classes))
    frame.insert(0, "label", np.array(classifier.classes)[probabilities.argmax(1)], True)
    return frame
