"""The encoder's layers that a regression study uses unless it names its own."""

from dataclasses import replace
from typing import Any

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.sets import extractor_class
from eartune.search.study.settings import Study
from eartune.search.study.space import Space

# The middle layers suit emotions. Ratings of pronunciation gain much from the top ones too.
REGRESSION_LAYERS = (0.33, 0.5, 0.67, 0.83, 1.0)


def default_settings(study: Study, feature_set: str) -> dict[str, Any]:
    """The settings of a set's extractor in which the study's kind departs from its defaults."""
    if study.kind == "regression" and issubclass(extractor_class(feature_set), Embeddings):
        return {"layers": REGRESSION_LAYERS}
    return {}


def with_default_layers(space: Space, study: Study) -> Space:
    """The space in which a family that picks one layer may pick any of `REGRESSION_LAYERS`."""
    names_layers = any("layers" in settings for settings in study.extractors.values())
    if study.kind != "regression" or names_layers:
        return space
    stated = dict(space.stated)
    for model, domains in space.stated.items():
        if space.domains(model).get("layer") is Embeddings.parameters["layer"].default:
            stated[model] = {**domains, "layer": REGRESSION_LAYERS}
    return replace(space, stated=stated)
