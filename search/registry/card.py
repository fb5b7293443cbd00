"""The model card: what a version was made from, how well it did, and the limits on its use."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from eartune.data_io.corpus import PARTS
from eartune.features.sets import EXTRACTORS, extractor_class
from eartune.models.classifier import Classifier
from eartune.models.provenance import own_columns
from eartune.models.signature import Columns
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.models.tasks.regression import Regression

LISTED = 12
OUTPUTS = {"classification": "Classes", "regression": "Targets", "multilabel": "Labels"}
"""For each kind of target, what a model's outputs are called."""


def model_card(classifier: Classifier, *, public: bool = False) -> str:
    """The card, in Markdown. A `public` one names no speaker, file or folder.

    The licence stands early, since the registry cuts a long card.
    """
    record = classifier.record
    families = sorted({member.family for member in classifier.members})
    sections = {
        "Adaptation": _adaptation(classifier),
        "Licence": _licence(classifier),
        "Scores": _scores(classifier),
        "Answers": _answers(classifier),
        "What the checks found": "" if public else _findings(classifier),
        "Data and split": _data(classifier, public=public),
        "Settings": _settings(classifier, public=public),
        "Versions": _pairs(
            {
                name: version
                for name, version in record.versions.items()
                if name in classifier.frontend.sets or name not in EXTRACTORS
            }
        ),
    }
    score = f"{classifier.task.metrics[record.metric].title} {record.dev:.3f}"
    if record.decide_by:
        score += f" by {_text(record.decide_by)}"
    if record.speaker_dependent:
        score += " (speaker-dependent)"
    if record.refit and not record.general:
        score += " before its refit"
    corpus = "general" if record.general else record.corpus
    outputs = f"{OUTPUTS[classifier.task.kind]}: {_listed(classifier.classes)}"
    # MLflow's table of versions shows only the first few words, so the card has no title.
    lines = [
        f"Dev {score}: {_listed(families)} on {_listed(list(classifier.frontend.sets))}.",
        f"This is a version of {_text(corpus)}.{_text(record.task)}.",
        f"{outputs}. Input: {_listed(Columns.of(classifier).names)}.",
        *(f"## {title}\n\n{text}" for title, text in sections.items() if text),
    ]
    return "\n\n".join(lines) + "\n"


def model_summary(classifier: Classifier) -> str:
    """One line, in Markdown, on what all the versions of a registered model do."""
    record = classifier.record
    corpora = list(record.study["corpora"]) if record.general else [record.corpus]
    return (
        f"Predicts {_text(record.task)} ({_listed(classifier.classes)}), "
        f"trained on {_listed(corpora)}."
    )


def _adaptation(classifier: Classifier) -> str:
    if not (examples := classifier.record.adapted_on):
        return ""
    return (
        f"This model was adapted: its features are normalised on {examples} unlabelled examples of "
        "a new setting. Use it only on recordings of that setting. Its scores, thresholds and "
        "intervals date from before the adaptation."
    )


def _licence(classifier: Classifier) -> str:
    extracted = set(classifier.frontend.audio_sets) - own_columns(classifier).keys()
    limits = sorted({extractor_class(name).licence for name in extracted} - {""})
    corpora = _listed(list(classifier.record.study["corpora"]))
    return " ".join([*limits, f"The terms of the training data ({corpora}) may limit its use."])


def _scores(classifier: Classifier) -> str:
    record = classifier.record
    basis = f"pooled over {record.folds} folds" if record.folds > 1 else "in the dev part"
    if record.examples["test"]:
        held_out = "No test example was used: `eartune evaluate` gives the held-out figure."
    else:
        held_out = "The study had no test part: give `eartune evaluate` a manifest of new speakers."
    sentences = [f"The dev score comes from {len(record.dev_examples)} examples {basis}."]
    if record.general:
        sentences = [
            "This is the study's model for audio from none of its corpora. Its dev score is the "
            "mean over the corpora, each scored by a model that was trained on the others."
        ]
    if not classifier.task.metrics[record.metric].higher_is_better:
        sentences.append("Lower is better.")
    sentences.append("The model was chosen for that score, so expect a worse one on new data.")
    if record.refit:
        sentences.append(
            "It was then refitted on train and dev, with its settings and epochs fixed. It keeps "
            "its earlier dev score, and the calibration, thresholds and intervals from before."
        )
    return " ".join([*sentences, held_out])


def _answers(classifier: Classifier) -> str:
    """How predictions become answers, where that is more than taking the likeliest class."""
    task = classifier.task
    paragraphs = []
    if unit := classifier.record.decide_by:
        paragraphs.append(f"The clips of each {_text(unit)} are pooled into one decision.")
    if isinstance(task, Classification) and task.threshold is not None:
        paragraphs.append(
            f"The answer is {_text(task.names[task.positive_class])} from a probability of "
            f"{task.threshold:.3f}, which was chosen on dev. The dev score does not use it."
        )
    if isinstance(task, Multilabel) and task.thresholds:
        thresholds = zip(task.names, task.thresholds, strict=True)
        listed = _listed([f"{name} {threshold:.3f}" for name, threshold in thresholds])
        paragraphs.append(f"Each label is given from a probability chosen on dev: {listed}.")
    if isinstance(task, Regression) and task.errors:
        errors = zip(task.names, task.errors, strict=True)
        listed = _listed([f"{name} {low:+.3g} to {high:+.3g}" for name, (low, high) in errors])
        paragraphs.append(f"Each value has a 90% interval from the errors on dev: {listed}.")
    return "\n\n".join(paragraphs)


def _findings(classifier: Classifier) -> str:
    return "\n".join(f"- {_text(finding.message)}." for finding in classifier.record.findings)


def _data(classifier: Classifier, *, public: bool) -> str:
    record = classifier.record
    source = record.study["corpora"][record.corpus]
    files = "" if public else f" ({_listed(_file_names(source))})"
    lines = [f"{_text(record.corpus)}{files}, split by {record.unit}."]
    if record.speaker_dependent:
        lines[0] += " Its scores are speaker-dependent: a speaker may be in several parts."
    if others := [name for name in record.study["corpora"] if name != record.corpus]:
        lines[0] += f" The study also used {_listed(others)}."
    lines.append("")
    for part in PARTS:
        count = record.examples[part]
        line = f"- {part}: {count} examples" if count else f"- {part}: none"
        groups = record.groups[part]
        if groups and public:
            line += f", {record.unit}s: {len(groups)}"
        elif groups:
            line += f", {record.unit}s {_listed(groups)}"
        lines.append(line)
    return "\n".join(lines)


def _file_names(source: Mapping[str, Any]) -> list[str]:
    """A corpus has one table, or one for each part."""
    given = next(source[key] for key in ("manifest", "table", "overlaps") if key in source)
    paths = given.values() if isinstance(given, Mapping) else [given]
    return [Path(path).name for path in paths]


def _settings(classifier: Classifier, *, public: bool) -> str:
    record = classifier.record
    source = record.study["corpora"][record.corpus]
    trial = {
        "study": record.study.get("name", "study"),
        "trial": record.trial,
        "seed": record.seed,
        "members": len(classifier.members),
    }
    cutting = {
        key: source[key] for key in ("context", "snap", "first", "channels") if key in source
    }
    extractors = {
        f"{name} {key}": value
        for name, settings in classifier.frontend.sets.items()
        for key, value in settings.items()
    }
    partners = {f"joined by trial {number}": params for number, params in record.partners.items()}
    settings = trial | record.params | partners | cutting | extractors
    return _pairs(_without_folders(settings) if public else settings)


def _without_folders(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _without_folders(entry) for name, entry in value.items()}
    is_path = isinstance(value, str | Path) and Path(value).is_absolute()
    return Path(value).name if is_path else value


def _pairs(values: Mapping[str, Any]) -> str:
    return "\n".join(f"- {_text(name)}: {_text(value)}" for name, value in values.items())


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(map(_text, names[:LISTED])) + more


def _text(value: object) -> str:
    r"""A value on one line, escaped so that it is never read as Markdown or HTML.

    >>> print(_text("<b>mixup_k</b> [a](b)"))
    \<b\>mixup_k\</b\> \[a\](b)
    """
    markup = r"[\\`*<>\[\]|&#~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(markup, r"\\\g<0>", " ".join(str(value).split()))
