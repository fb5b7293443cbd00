"""What an exported file says about itself. It names none of the user's paths or speakers."""

import json
from collections.abc import Collection
from typing import Any

from eartune.features import words
from eartune.features.sets import kind_of
from eartune.models.classifier import Classifier
from eartune.models.export.interface import Interface
from eartune.models.provenance import own_columns
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression
from eartune.models.tasks.task import Task
from eartune.search.registry.card import model_card

SMILE = "In the Python package opensmile 2.6, that is Smile(FeatureSet.{}, FeatureLevel.{})"
TOOLS = {
    "compare": SMILE.format("ComParE_2016", "Functionals"),
    "compare-lld": SMILE.format("ComParE_2016", "LowLevelDescriptors")
    + ", followed by the columns of LowLevelDescriptors_Deltas without their last two rows",
    "egemaps": SMILE.format("eGeMAPSv02", "Functionals"),
    "egemaps-lld": SMILE.format("eGeMAPSv02", "LowLevelDescriptors"),
}
WORDS = (
    "To get a text's words, normalise it by NFKC, fold its case, replace ’ by ', and split it at "
    f"the regular expression {words.SEPARATORS.pattern}"
)


def metadata(
    classifier: Classifier, interface: Interface, inputs: dict[str, str]
) -> dict[str, str]:
    """Each value is a text as it stands, or else JSON."""
    task = classifier.task
    values: dict[str, Any] = {"kind": task.kind, "classes": list(task.names)}
    if interface.extractors:
        values["sample_rate"] = interface.rate
    values |= _decision_rule(task)
    if classifier.record.decide_by:
        values["decide_by"] = classifier.record.decide_by
    values["inputs"] = inputs
    if interface.vocabulary:
        values["vocabulary"] = interface.vocabulary
    numeric = [
        name for name in interface.outside if name == "table" or name in interface.extractors
    ]
    if columns := {name: classifier.frontend.names(name) for name in numeric if name not in TOOLS}:
        values["columns"] = columns
    values["model_card"] = model_card(classifier, public=True)
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in values.items()
    }


def describe_inputs(
    classifier: Classifier, interface: Interface, prepared: Collection[str], preparation_file: str
) -> dict[str, str]:
    """How to make each of the graph's inputs.

    The sets of `prepared` are extracted from the samples that `preparation_file` gives.
    """
    audio = f"One clip of mono float32 samples from -1 to 1, at {interface.rate} Hz."
    described = dict.fromkeys(interface.audio, audio)
    for name in interface.outside:
        if name == "table" or name in own_columns(classifier):
            text = "One row of the columns that the metadata lists as `columns`; NaN if missing."
        elif name in interface.extractors:
            source = f"the clip at {interface.extractors[name].sample_rate} Hz"
            if name in prepared:
                source += f", as {preparation_file} trims and levels it (its output `{name}`)"
            tool = TOOLS.get(name, "The metadata lists them as `columns`")
            what = "frames" if kind_of(name) == "frames" else "features"
            text = f"The {what} `{name}` of {source}. {tool}."
        else:
            text = _describe_words(name, interface)
        described |= dict.fromkeys(interface.inputs_of(name), text)
    return described


def _describe_words(feature_set: str, interface: Interface) -> str:
    if feature_set == "tokens":
        return (
            f"A row of int64 for each speaker: a word's place in the metadata's `vocabulary` plus "
            f"{words.FIRST_WORD}, or {words.UNKNOWN} for any other word, and {words.PADDING} after "
            f"the last word. {WORDS}"
        )
    shortest, longest = interface.orders
    return (
        f"How often each term of the metadata's `vocabulary` occurs. For n from {shortest} to "
        f"{longest}, put n - 1 times <s> before a speaker's words, if there are any, and as many "
        "</s> after them. A term is the speaker's number from 1, a colon, and n of those with "
        f"spaces between. {WORDS}"
    )


def _decision_rule(task: Task) -> dict[str, Any]:
    """What turns the output into the answer that `predict` gives."""
    rule: dict[str, Any] = {}
    if isinstance(task, Regression):
        rule["intervals"] = task.errors
    if isinstance(task, Multilabel):
        rule["thresholds"] = task.thresholds
    if isinstance(task, Classification) and task.threshold is not None:
        rule["positive"] = task.names[task.positive_class]
        rule["threshold"] = task.threshold
    if isinstance(task, Classification) and task.pooled_temperature is not None:
        rule["pooled_temperature"] = task.pooled_temperature
    return rule
