"""Explaining a registered model, from its dev examples alone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.audio.signals import read_clip
from eartune.data_io.corpus import Clip, Corpus, Floats, Indices
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features, features_of_signals
from eartune.features.pipeline import Signal
from eartune.features.sets import Frontend
from eartune.features.smile import Egemaps
from eartune.models.classifier import Classifier
from eartune.models.explanation.association import Association, associate
from eartune.models.explanation.held_out import HeldOutModel, has_seen_dev, held_out_model
from eartune.models.explanation.inputs import is_opaque
from eartune.models.explanation.reliance import Merit, Reliance
from eartune.models.explanation.results import Explanation
from eartune.models.explanation.stretches import stretches_of
from eartune.models.tasks.decisions import decision_units
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.evaluation.parts import find_recorded, gone_remarks
from eartune.search.evaluation.sources import read_again
from eartune.search.executors.extraction import features_of
from eartune.search.messages.failures import explained

MOST_EXAMPLES = 2000
LONGEST_CLIP_SECONDS = 120
# The plain measures of this much audio take about fifteen seconds on one core.
MEASURED_SECONDS = 1200
FEWEST_MEASURED = 100
FEWEST_TO_ASSOCIATE = 10
ASSOCIATION_NOTE = (
    "An association shows what goes with the model's outputs on dev, and not what causes them. "
    "Anything that goes with the target will show up, whether or not the model hears it."
)


@explained()
def explain(
    model: Model | str | Path, file: str | Path | None = None, *, home: HomeLike = None
) -> Explanation:
    """Say what a model relies on, and for one clip, which stretch of time matters.

    Only dev examples are used, and each is judged by the members that were not trained on it.

    Args:
        model: A loaded model, a name such as "emodb.emotion/3", or a pulled folder.
        file: An audio file of up to two minutes. The importances are then this clip's.
        home: The folder of runs and models.

    Returns:
        The model's `features`, their `groups` and an encoder's `layers`, each with the most
        important first. With a file, it also has the `answer` and the clip's `stretches`.

    >>> explanation = explain("voices.addressee/1")
    >>> sorted(group.name for group in explanation.groups)
    ['loudness', 'pitch', 'spectrum', 'timing', 'voice quality']
    >>> explanation.features[0].importance >= explanation.features[1].importance
    True
    """
    model = load_model(model, home=home)
    explanation = Explanation(model.reference, model.classifier.record.metric)
    if file is None:
        return _with_dev_factors(explanation, model, *_dev_examples(model), clip=None)

    signal = _read_clip(model.classifier, Path(file).expanduser())
    clip = features_of_signals([signal], model.classifier.frontend)
    if not clip.has_speech.all():
        raise InputError(f"{file} holds no speech, so the model gives no answer to explain")
    explanation = _with_stretches(explanation, model.classifier, signal, clip)
    try:
        dev, places = _dev_examples(model)
    except InputError as error:
        # A pulled model often lives far from its corpus, and the stretches need none.
        note = f"Only the stretches are explained, since the dev examples cannot be read: {error}"
        return replace(explanation, notes=[*explanation.notes, note])
    return _with_dev_factors(explanation, model, dev, places, clip=clip)


def _read_clip(classifier: Classifier, file: Path) -> Signal:
    frontend = classifier.frontend
    if frontend.sides > 1 or set(frontend.sets) != set(frontend.audio_sets):
        raise InputError(
            f"this model reads {' and '.join(frontend.sets)}, which one audio file cannot give: "
            "leave the file out to explain the model as a whole"
        )
    samples, rate = read_clip(Clip(str(file)))
    if len(samples) > LONGEST_CLIP_SECONDS * rate:
        raise InputError(
            f"{file} lasts {len(samples) / rate:.0f} s, but a clip to explain may last up to "
            f"{LONGEST_CLIP_SECONDS} s: `eartune predict --timeline` labels a long recording"
        )
    return samples, rate


def _with_stretches(
    explanation: Explanation, classifier: Classifier, signal: Signal, clip: Features
) -> Explanation:
    predictions = classifier.probabilities(clip)
    (answer,) = classifier.task.answers(predictions).to_dict("records")
    warnings = classifier.familiarity.warnings(clip) if classifier.familiarity else []
    return replace(
        explanation,
        answer=classifier.task.nested(answer),
        stretches=stretches_of(classifier, signal, predictions[0]),
        notes=[warning for warning in warnings if warning],
    )


def _dev_examples(model: Model) -> tuple[Corpus, Indices]:
    """The dev examples that the corpus still holds, and their places in the model's record."""
    record = model.classifier.record
    corpus = read_again(model, record.corpus)
    rows, places = find_recorded(corpus, record.dev_examples, "dev")
    if not len(rows):
        raise InputError(f"{corpus.source} no longer holds the model's dev examples")
    # The record's order does not depend on the order of the user's rows.
    order = np.argsort(places)
    return corpus.take(rows[order]), places[order]


def _with_dev_factors(
    explanation: Explanation, model: Model, dev: Corpus, places: Indices, *, clip: Features | None
) -> Explanation:
    classifier = model.classifier
    notes = [*explanation.notes, *gone_remarks(len(classifier.record.dev_examples) - len(dev))]
    sample = np.sort(np.random.default_rng(0).permutation(len(dev))[:MOST_EXAMPLES])
    dev = dev.take(sample)
    (features,) = features_of([dev], classifier.frontend)
    speakers = pd.factorize(dev.examples["group"], sort=True)[0]
    held_out = held_out_model(classifier, features, places[sample], speakers)
    if clip is None:
        reliance = Reliance(held_out, _merit(classifier, dev))
    else:
        reliance = Reliance(held_out.judged_on(clip), merit=None)
    explanation = replace(
        explanation,
        n=len(dev),
        folds=len(held_out.folds),
        features=reliance.features(),
        groups=reliance.groups(),
        layers=reliance.layers(),
        notes=[*notes, *_notes_on_folds(classifier)],
    )
    if association := _association(held_out, dev):
        return replace(
            explanation,
            features=[*explanation.features, *association.features],
            groups=[*explanation.groups, *association.groups],
            accounted=association.accounted,
            notes=[*explanation.notes, ASSOCIATION_NOTE],
        )
    return explanation


def _merit(classifier: Classifier, dev: Corpus) -> Merit:
    task = classifier.task
    metric = classifier.record.metric
    targets = task.targets(dev)
    units = decision_units(dev)

    def merit(examples: Indices, predictions: Floats) -> float:
        scored_units = None if units is None else units[examples]
        score = task.score(metric, targets[examples], predictions, scored_units)
        return task.metrics[metric].merit(score)

    return merit


def _notes_on_folds(classifier: Classifier) -> list[str]:
    if has_seen_dev(classifier):
        return [
            "This version was trained on its dev examples too, so it is judged on examples that it "
            "has seen. Its score losses are too high, and its stability is over parts of the dev "
            "speakers, not over models that were trained apart."
        ]
    if classifier.record.adapted_on:
        return [
            "This model was adapted to other recordings, but it is explained on the dev examples "
            "of its own corpus, which it now normalises as if they were such recordings."
        ]
    if classifier.record.folds == 1:
        return [
            "The study had one fold, so stability is over parts of the dev speakers, not over "
            "models that were trained apart. A study with `folds: 5` shows that too."
        ]
    return []


def _association(held_out: HeldOutModel, dev: Corpus) -> Association | None:
    """Set eGeMAPS beside the outputs of a model whose own inputs say little to a reader."""
    frontend = held_out.classifier.frontend
    opaque = [frontend.extractor(name) for name in frontend.sets if is_opaque(frontend, name)]
    if not opaque or frontend.sides > 1 or len(dev) < FEWEST_TO_ASSOCIATE:
        return None
    order = np.random.default_rng(0).permutation(len(dev))
    affordable = dev.examples["seconds"].iloc[order].cumsum().searchsorted(MEASURED_SECONDS)
    sample = np.sort(order[: max(affordable, FEWEST_MEASURED)])
    folds = np.empty(len(dev), np.intp)
    for number, fold in enumerate(held_out.folds):
        folds[fold.examples] = number
    if len(np.unique(folds[sample])) < 2:
        return None
    # The measures are taken from the audio as the model hears it.
    egemaps = Egemaps(trim=opaque[0].trim, normalise_level=opaque[0].normalise_level)
    plain = Frontend(sets={"egemaps": egemaps.model_dump(mode="json")})
    (features,) = features_of([dev.take(sample)], plain)
    (rows,) = features.numeric["egemaps"]
    measures = np.column_stack(
        [rows.vectors(np.arange(len(sample))), dev.examples["seconds"].iloc[sample]]
    )
    names = [*plain.names("egemaps"), "duration"]
    predictions = held_out.predictions[sample]
    return associate(measures.astype(np.float32), names, predictions, held_out.task, folds[sample])
