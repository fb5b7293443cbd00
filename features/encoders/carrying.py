"""A model's own copy of its pretrained networks, with which it needs no model hub."""

import json
import shutil
from pathlib import Path

from pydantic import Field

from eartune.features.encoders.pretrained import PretrainedExtractor
from eartune.features.extractor import Extractor
from eartune.features.sets import Frontend

FOLDER = "encoders"
INDEX = "encoders.json"


class CarryingFrontend(Frontend):
    """A front end that finds its pretrained networks in a model's folder.

    Their places are not among its settings, so they are never stored with another model.
    """

    places: dict[str, str] = Field(exclude=True)
    """For each feature set, what stands in for the setting `model`."""

    def extractor(self, feature_set: str) -> Extractor:
        extractor = super().extractor(feature_set)
        if feature_set not in self.places:
            return extractor
        return extractor.model_copy(update={"model": self.places[feature_set]})


def with_carried_encoders(frontend: Frontend, folder: Path) -> Frontend:
    """The front end, using the copies that `carry_encoders` has left in the folder, if any."""
    if not (folder / INDEX).exists():
        return frontend
    index = json.loads((folder / INDEX).read_bytes())
    places = {name: str(folder.absolute() / place) for name, place in index.items()}
    return CarryingFrontend(**dict(frontend), places=places)


def carry_encoders(frontend: Frontend, folder: Path) -> None:
    """Copy the pretrained networks of a front end into a model's folder."""
    extractors = {name: frontend.extractor(name) for name in frontend.audio_sets}
    index: dict[str, str] = {}
    try:
        for number, extractor in enumerate(dict.fromkeys(extractors.values())):
            if isinstance(extractor, PretrainedExtractor):
                sets = [name for name, other in extractors.items() if other == extractor]
                place = folder / FOLDER / str(number)
                place.mkdir(parents=True)
                extractor.prepare()
                copy = extractor.copy_model(place, sets).relative_to(folder)
                index |= dict.fromkeys(sets, copy.as_posix())
    except BaseException:
        shutil.rmtree(folder / FOLDER, ignore_errors=True)
        raise
    if index:
        (folder / INDEX).write_text(json.dumps(index))
