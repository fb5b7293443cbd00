"""Standardised targets. Families train on them, so that their defaults suit any unit."""

from eartune.data_io.corpus import Floats
from eartune.models.tasks.task import Targets


def standardised(targets: Targets, scaling: Floats | None) -> Targets:
    """The targets as a family trains on them, given what `Task.scaling` returned."""
    if scaling is None:
        return targets
    centres, spreads = scaling
    return (targets - centres) / spreads


def unscaled(predictions: Floats, scaling: Floats | None) -> Floats:
    """A family's predictions in the targets' own units."""
    if scaling is None:
        return predictions
    centres, spreads = scaling
    return predictions * spreads + centres
