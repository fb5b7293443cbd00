"""Scoring registered models on held-out examples. Nothing else reads a test part's labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import canonical
from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, raise_problems, suggestion
from eartune.models.evaluation.results import Comparison, Evaluation
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.executors.extraction import features_of
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.storage.home import Home
from eartune.search.study.corpora import read
from eartune.search.study.records import identities

ModelLike = Model | str | Path
NAMED = 10


@explained()
def evaluate(
    model: ModelLike,
    manifest: str | Path | None = None,
    *,
    home: HomeLike = None,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
) -> Evaluation:
    """Score the test part of the model's own corpus, or all of another manifest.

    Audio that the model was trained or tuned on is refused. So are such speakers, unless the
    figure is to be `speaker_dependent`, or they are `new_speakers` who merely have the same ids.
    """
    model = load_model(model, home=home)
    corpus = held_out(model) if manifest is None else _other(model, Path(manifest))
    return _scored(model, corpus, manifest is None, speaker_dependent, new_speakers)


@explained()
def compare(
    first: ModelLike,
    second: ModelLike,
    manifest: str | Path | None = None,
    *,
    home: HomeLike = None,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
) -> Comparison:
    """Score two models on the same examples: their shared test part, or a manifest."""
    models = [load_model(model, home=home) for model in (first, second)]
    if list(models[0].classes) != list(models[1].classes):
        sides = (f"\n  {own.reference}: {', '.join(own.classes)}" for own in models)
        raise InputError("the two models have different classes:" + "".join(sides))
    if manifest is None:
        corpora = _shared([held_out(model) for model in models])
    else:
        corpora = [_other(model, Path(manifest)) for model in models]
    options = (manifest is None, speaker_dependent, new_speakers)
    return Comparison(*(_scored(*pair, *options) for pair in zip(models, corpora, strict=True)))


def held_out(model: Model) -> Corpus:
    """The test part of the model's own corpus."""
    record = model.classifier.record
    if not record.test_examples:
        raise InputError(f"{record.corpus} has no test part: name a manifest to score")
    return recorded(model, record.test_examples)[0]


def dev_evaluation(model: Model) -> Evaluation:
    """The predictions behind the model's dev score, as its trial stored them."""
    classifier = model.classifier
    corpus, found = recorded(model, classifier.record.dev_examples)
    probabilities = classifier.dev_probabilities[found]
    return Evaluation(corpus, model.classes, probabilities, classifier.record.speaker_dependent)


def recorded(model: Model, examples: Sequence[tuple[str, str]]) -> tuple[Corpus, np.ndarray]:
    """Those of these examples that the model's corpus still holds, and their places among them."""
    record = model.classifier.record
    corpus = read(record.corpus, own_source(model), model.classes)
    places = {identity: place for place, identity in enumerate(examples)}
    found = np.array([places.get(identity, -1) for identity in identities(corpus)])
    rows = np.flatnonzero(found >= 0)
    if not len(rows):
        raise InputError(f"{corpus.source} no longer holds the examples that the model knows of")
    if gone := len(places) - len(set(found[rows])):
        say(f"Note: {gone} of the examples have changed or gone since the study, and are left out.")
    return corpus.take(rows), found[rows]


def own_source(model: Model) -> CorpusSource:
    record = model.classifier.record
    source = CorpusSource(**record.study["corpora"][record.corpus])
    return moved(source, record.home, model.home)


def moved(source: CorpusSource, old_home: str, home: Home) -> CorpusSource:
    paths = {key: home.follow(path, old_home) for key, path in source if isinstance(path, Path)}
    return source.model_copy(update=paths)


def _other(model: Model, path: Path) -> Corpus:
    """Another file of the same kind as the model's corpus, with the same label map."""
    own, path = own_source(model), path.expanduser().absolute()
    kind = next(key for key in ("manifest", "table", "overlaps") if getattr(own, key))
    files = {kind: path}
    for key in ("words", "recordings"):
        if getattr(own, key) and (beside := path.with_name(getattr(own, key).name)).exists():
            files[key] = beside
    source = own.model_copy(update=files | {"dev": (), "test": (), "where": {}, "labels": {}})
    try:
        corpus = read(path.stem, source)
    except InputError:
        if not own.columns:
            raise
        corpus = read(path.stem, source.model_copy(update={"columns": {}}))
    known = {canonical(label): label for label in model.classes}
    known |= {
        canonical(old): known[canonical(new)]
        for old, new in own.labels.items()
        if canonical(new) in known
    }
    labels = corpus.examples["label"].map(lambda label: known.get(canonical(label)))
    unknown = corpus.examples[labels.isna()].drop_duplicates("label")
    if len(unknown) and "classes" in model.classifier.record.study and labels.notna().any():
        say(f"Note: the study's `classes` leave out {', '.join(unknown['label'])}.")
    else:
        problems = [
            (row, f"the model has no class {label}{suggestion(label, model.classes)}")
            for row, label in zip(unknown["row"], unknown["label"], strict=True)
        ]
        raise_problems(path, problems)
    corpus = replace(corpus, examples=corpus.examples.assign(label=labels))
    return corpus.take(np.flatnonzero(labels.notna()))


def _shared(corpora: Sequence[Corpus]) -> list[Corpus]:
    """The examples that both have, matched by content or, where two studies cut the same
    overlaps differently, by name."""
    column = "name" if corpora[0].unit == "dialogue" else "key"
    tables = (own.examples[[column, "label"]].reset_index() for own in corpora)
    first, second = (own.assign(copy=own.groupby(column).cumcount()) for own in tables)
    both = pd.merge(first, second, on=[column, "label", "copy"])
    if both.empty:
        raise InputError("the two models' test parts share no example: name a manifest to score")
    if len(both) < max(map(len, corpora)):
        say(f"Note: the test parts differ, so only their {len(both)} shared examples are scored.")
    return [
        corpora[0].take(both["index_x"].to_numpy()),
        corpora[1].take(both["index_y"].to_numpy()),
    ]


def _scored(
    model: Model, corpus: Corpus, is_own: bool, speaker_dependent: bool, new_speakers: bool
) -> Evaluation:
    classifier, examples = model.classifier, corpus.examples
    record = classifier.record
    # Without audio, a key only says that two examples have the same words.
    has_identity = (
        examples["seconds"].notna() | (record.unit == "dialogue") | bool(classifier.frontend.table)
    )
    heard = examples[has_identity & examples["key"].isin(record.heard_keys)]
    problems = [
        (row, f"{model.reference} was trained or tuned on {name}")
        for row, name in zip(heard["row"], heard["name"], strict=True)
    ]
    raise_problems(corpus.source, problems)
    if is_own:
        dependent = record.speaker_dependent
    else:
        known = {_plain_id(name) for names in record.heard_groups.values() for name in names}
        shared = sorted(name for name in set(examples["group"]) - {""} if _plain_id(name) in known)
        dependent = bool(shared) and not new_speakers
        if dependent and not speaker_dependent:
            raise InputError(
                f"{model.reference} was trained or tuned on {corpus.unit} "
                f"{', '.join(shared[:NAMED])} of {corpus.source}. Pass --speaker-dependent for "
                "such a figure, or --new-speakers if these are other people with the same ids."
            )
    (features,) = features_of([corpus], classifier.frontend)
    return Evaluation(corpus, model.classes, classifier.probabilities(features), dependent)


def _plain_id(speaker: str) -> str:
    """A spreadsheet turns 03 into 3, which must not hide a speaker."""
    return canonical(speaker).lstrip("0")
