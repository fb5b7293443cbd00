"""The methods section in prose: the data, the search, the chosen model and its scores."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from eartune.models.classifier import Classifier
from eartune.models.evaluation.results import Evaluation
from eartune.models.recipe import Recipe
from eartune.models.record import Record
from eartune.search.engine.sampling import RANDOM_TRIALS
from eartune.search.engine.trial_store import Trial
from eartune.search.report import references
from eartune.search.report.descriptions import family_title, model_sentences
from eartune.search.report.prose import Prose, Text, counted, listed, paragraph
from eartune.search.report.trials import has_epochs
from eartune.search.study.settings import AUTO

SPELLED_METRICS = {
    "uar": "unweighted average recall (UAR)",
    "macro_f1": "the mean of the classes' F1 scores (macro-F1)",
}
Stored = Mapping[str, Any]
"""What Optuna keeps of a study: its `study`, `settings` and `space`."""
Sentences = Iterator[Text | str]


class Selected(NamedTuple):
    """The model that a study registered for one corpus."""

    classifier: Classifier
    test: Evaluation | None
    """Its results on the test part, if they were asked for."""


def methods(stored: Stored, trials: Sequence[Trial], models: Sequence[Selected]) -> Prose:
    """The paragraphs of a paper's methods section."""
    records = [model.classifier.record for model in models]
    paragraphs = [_data(stored["settings"], records), _search(stored, trials)]
    for model in models:
        name = "The selected model"
        if len(stored["settings"]["data"]) > 1:
            name += f" for {model.classifier.record.corpus}"
        paragraphs += [_model(model.classifier, name), _scores(model)]
    return Prose("methods", [paragraph(sentences) for sentences in paragraphs])


def trial_settings(record: Record) -> dict[int, dict[str, Any]]:
    """The parameters of each trial that is part of the model, by the trial's number."""
    return {record.trial: record.params, **record.partners}


def _data(settings: Mapping[str, Any], records: Sequence[Record]) -> Sentences:
    classes = settings["classes"]
    yield f"The task was to tell {len(classes)} classes apart: {listed(classes)}."
    for record in records:
        if record.unit == "example":
            how = "by example; its speakers are unknown, so results may be speaker-dependent"
        elif record.speaker_dependent:
            how = "with speakers shared between its parts, so results are speaker-dependent"
        else:
            how = f"by {record.unit}, so that no {record.unit} was in two parts"
        yield f"The corpus {record.corpus} was split {how}."
        parts = [
            _part(record, part, title)
            for part, title in [
                ("train", "training"),
                ("dev", "development (dev)"),
                ("test", "test"),
            ]
            if record.examples[part]
        ]
        yield f"There were {listed(parts)}."
    if len(settings["data"]) > 1:
        yield f"Each model was trained on {listed(settings['data'])} together."


def _part(record: Record, part: str, title: str) -> str:
    examples = counted(record.examples[part], f"{title} example")
    groups = record.groups[part]
    return f"{examples} from {counted(len(groups), record.unit)}" if groups else examples


def _search(stored: Stored, trials: Sequence[Trial]) -> Sentences:
    settings = stored["settings"]
    states = Counter(trial.state for trial in trials)
    families = listed(map(family_title, dict.fromkeys(trial.params["model"] for trial in trials)))
    yield [
        f"We searched the settings of {families} in {counted(len(trials), 'trial')}, using Eartune "
        "and Optuna",
        references.OPTUNA,
        ".",
    ]
    yield _sampling(len(trials), is_auto=AUTO in stored["study"]["model"])
    if settings["select"]:
        kept_features = settings["select"].split()[0]
        yield f"The models were limited to a given list of {kept_features} features."

    metric = SPELLED_METRICS.get(settings["metric"], settings["metric"])
    basis = "on the dev part"
    if settings["folds"] > 1:
        basis = (
            f"of the pooled predictions of a cross-validation with {settings['folds']} folds over "
            "the training and dev parts"
        )
    if len(settings["data"]) > 1:
        basis += f", for {settings['target']}" if settings["target"] else ", averaged over corpora"
    yield f"Trials were ranked by their dev score: {metric} {basis}."
    # Format 1 ranked the trials of a single family by their best epochs.
    ranked_by_best_epoch = "format" not in stored and len(settings["features"]) == 1
    if any(map(has_epochs, trials)) and not ranked_by_best_epoch:
        yield (
            "Where a model had several epochs or steps to choose from, each share of the dev data "
            "was scored at the one that was best on the rest."
        )
    if states["pruned"]:
        yield f"The search ended {counted(states['pruned'], 'trial')} early."
    if states["failed"]:
        yield f"Training failed in {counted(states['failed'], 'trial')}."


def _sampling(trials: int, *, is_auto: bool) -> Text:
    sampler: Text = ["the multivariate tree-structured Parzen estimator", references.TPE, "."]
    if is_auto:
        return [
            "The search began with a fixed portfolio of settings; any further ones came from ",
            *sampler,
        ]
    if trials <= RANDOM_TRIALS:
        return ["The settings were drawn at random."]
    return [f"After {RANDOM_TRIALS} random trials, the settings were proposed by ", *sampler]


def _model(classifier: Classifier, name: str) -> Sentences:
    recipes = [Recipe.from_flat(params) for params in trial_settings(classifier.record).values()]
    if len(recipes) == 1:
        yield from model_sentences(recipes[0], classifier, name)
    else:
        shares = [member.share for member in classifier.members]
        mean = "the mean" if math.isclose(min(shares), max(shares)) else "a weighted mean"
        yield (
            f"{name} was an ensemble, chosen on the dev predictions, that took {mean} of the class "
            f"probabilities of {len(recipes)} trials."
        )
        said: list[Text | str] = []
        for number, recipe in enumerate(recipes, 1):
            sentences = list(model_sentences(recipe, classifier, f"Member {number}"))
            if sentences[1:] == said[1:]:
                yield sentences[0]
                yield "Its input and training were the same."
            else:
                yield from sentences
            said = sentences
    if len(classifier.members) > len(recipes):
        yield f"With a model for each fold, {len(classifier.members)} models were averaged."
    yield "The probabilities were calibrated by temperature scaling on the dev predictions."


def _scores(model: Selected) -> Sentences:
    record = model.classifier.record
    metric = model.classifier.task.metrics[record.metric].title
    yield f"Its dev {metric} was {record.dev:.3f}, which is optimistic, as the search chose by it."
    if not record.examples["test"]:
        yield "There was no test part."
        return
    yield "The test part was used for neither training nor selection."
    result = model.test
    if result is None:
        yield "It is not scored here."
        return
    score = f"On {counted(result.n, 'test example')}, the model's {metric} was {result.score:.3f}"
    interval = result.score_ci
    if interval is None:
        yield f"{score}. With {result.why_no_interval}, no confidence interval can be given."
        return
    yield f"{score} (95% confidence interval {interval[0]:.3f} to {interval[1]:.3f})."
    method: Text = ["This is an Agresti–Coull interval", references.AGRESTI_COULL]
    if result.speakers is None:
        yield [*method, ", which takes the examples as independent."]
    else:
        yield [
            *method,
            " for the effective number of examples",
            references.EFFECTIVE_SIZE,
            f", which follows from a cluster-robust variance with the {record.unit} as the unit",
            references.CLUSTER_VARIANCE,
            ".",
        ]
