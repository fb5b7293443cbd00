"""The settings of one trial."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator

from eartune.data_io.errors import suggestion
from eartune.features.augmentation.copies import KINDS
from eartune.features.parameters import Parameter
from eartune.features.preprocessing import preprocessing_parameters
from eartune.models.family import find_family

Sets = tuple[str, ...]
"""Feature sets that a model reads side by side."""
NO_AUGMENTATION = "none"


def _joined_kinds(given: Any) -> str:
    """Kinds of augmentation in one spelling and order, however they were listed.

    >>> _joined_kinds("Noise, room"), _joined_kinds(["room", "noise"])
    ('room+noise', 'room+noise')
    """
    text = "+".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    names = set(re.findall(r"[^\s+,]+", text.lower())) - {NO_AUGMENTATION}
    if unknown := sorted(names.difference(KINDS)):
        raise ValueError(f"{unknown[0]} is no kind of augmentation{suggestion(unknown[0], KINDS)}")
    return "+".join(kind for kind in KINDS if kind in names) or NO_AUGMENTATION


AugmentationKinds = Annotated[str, BeforeValidator(_joined_kinds)]
AUGMENT = Parameter(AugmentationKinds, (NO_AUGMENTATION,))
"""Which copies a trial trains on. Only the trials of a study that augments have this parameter."""


class Recipe(NamedTuple):
    """All that one trial trains with."""

    model: str
    features: Sets
    params: dict[str, Any]

    def flat(self) -> dict[str, Any]:
        """As one dictionary, which is how trials are stored and shown."""
        return {"model": self.model, "features": "+".join(self.features), **self.params}

    @classmethod
    def from_flat(cls, flat: Mapping[str, Any]) -> Self:
        """The recipe of a stored trial."""
        params = dict(flat)
        model = params.pop("model")
        features = tuple(params.pop("features").split("+"))
        return cls(model, features, params).completed()

    def completed(self) -> Self:
        """With the `earlier` value of each parameter that was added after the recipe was made."""
        params = dict(self.params)
        for name, parameter in declared_parameters(self.model, [self.features]).items():
            if name in params or parameter.earlier is None:
                continue
            if parameter.when is None or parameter.when(params):
                params[name] = parameter.earlier
        return self._replace(params=params)


def declared_parameters(model: str, choices: Sequence[Sets]) -> dict[str, Parameter]:
    """The parameters of a family, followed by those of the feature sets that it may be given."""
    family = find_family(model)
    parameters = dict(family.parameters)
    for sets in choices:
        for name, parameter in preprocessing_parameters(sets).items():
            default = family.input_defaults.get(name, parameter.default)
            parameters[name] = replace(parameter, default=default)
    return parameters
