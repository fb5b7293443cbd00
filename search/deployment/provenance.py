"""Telling the user when a model is loaded where it may not answer as it did in training."""

from eartune.models.classifier import Classifier
from eartune.models.provenance import changes_since_training
from eartune.search.messages.progress import say


def warn_of_changes(classifier: Classifier) -> None:
    """Every way of loading a model for use calls this."""
    for change in changes_since_training(classifier):
        say(f"Warning: {change} Its answers may differ.")
