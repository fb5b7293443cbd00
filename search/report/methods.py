"""The methods section in prose: the data, the search, the chosen model and its scores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from eartune.models.classifier import Classifier
from eartune.models.evaluation.results import Evaluation
from eartune.models.recipe import Recipe
from eartune.models.record import Record
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.multilabel import Multilabel
from eartune.search.engine.sampling import RANDOM_TRIALS
from eartune.search.engine.trial_store import Trial
from eartune.search.report import references
from eartune.search.report.descriptions import family_title, model_sentences
from eartune.search.report.prose import Prose, Sentences, Text, counted, listed, paragraph
from eartune.search.report.score_prose import score_sentences, spelled_metric
from eartune.search.report.trials import has_epochs
from eartune.search.study.settings import AUTO

Stored = Mapping[str, Any]
"""What Optuna keeps of a study: its `study`, `settings` and `space`."""


class Selected(NamedTuple):
    """The model that a study registered for one corpus."""

    classifier: Classifier
    test: Evaluation | None
    """Its results on the test part, if they were asked for."""


def methods(stored: Stored, trials: Sequence[Trial], models: Sequence[Selected]) -> Prose:
    """The paragraphs of a paper's methods section."""
    records = [model.classifier.record for model in models]
    paragraphs = [_data(stored, records), _search(stored, trials)]
    is_auto = _is_auto(stored)
    for classifier, test in models:
        name = "The selected model"
        if len(stored["settings"]["data"]) > 1:
            name += f" for {classifier.record.corpus}"
        paragraphs.append(_model(classifier, name, is_auto=is_auto))
        paragraphs.append(score_sentences(classifier, test, is_auto=is_auto))
    return Prose("methods", [paragraph(sentences) for sentences in paragraphs])


def trial_settings(record: Record) -> dict[int, dict[str, Any]]:
    """The parameters of each trial that is part of the model, by the trial's number."""
    return {record.trial: record.params, **record.partners}


def kind_of_study(stored: Stored) -> str:
    """The study's kind of target. Release 0.1.0 had only one, and did not name it."""
    return stored["study"].get("kind", Classification.kind)


def _is_auto(stored: Stored) -> bool:
    return AUTO in stored["study"].get("model", ())


def _data(stored: Stored, records: Sequence[Record]) -> Sentences:
    settings = stored["settings"]
    yield from _task(stored)
    for record in records:
        if record.unit == "example":
            how = "by example; its speakers are unknown, so results may be speaker-dependent"
        elif record.speaker_dependent:
            how = "with speakers shared between its parts, so results are speaker-dependent"
        else:
            how = f"by {record.unit}, so that no {record.unit} was in two parts"
        yield f"The corpus {record.corpus} was split {how}."
        titles = {"train": "training", "dev": "development (dev)", "test": "test"}
        parts = [
            _part(record, part, title) for part, title in titles.items() if record.examples[part]
        ]
        yield f"There were {listed(parts)}."
    if len(settings["data"]) > 1:
        yield f"Each model was trained on {listed(settings['data'])} together."


def _task(stored: Stored) -> Sentences:
    names = stored["settings"]["classes"]
    kind = kind_of_study(stored)
    has_ratings = any(corpus.get("ratings") for corpus in stored["study"]["corpora"].values())
    if kind == "regression":
        if len(names) == 1:
            yield f"The task was to predict the value of “{names[0]}”."
        else:
            yield f"The task was to predict {len(names)} values with one model: {listed(names)}."
        if has_ratings:
            yield "Where several raters had judged an example, its true value was their mean."
    elif kind == "multilabel":
        yield f"The task was to give each example any of {len(names)} labels: {listed(names)}."
        if has_ratings:
            yield "Where several raters had judged an example, it had their majority's labels."
    else:
        yield f"The task was to tell {len(names)} classes apart: {listed(names)}."
        if has_ratings:
            yield (
                "Where several raters had judged an example, models were trained on the raters' "
                "shares and scored against their majority."
            )
    if unit := stored["study"].get("decide_by"):
        yield (
            f"One decision was made for each {unit}, from the mean of the predictions for all its "
            f"clips. Every {unit} had the same weight, in training and in every score."
        )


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
    yield _sampling(stored, len(trials))
    if settings["select"]:
        kept_features = settings["select"].split()[0]
        yield f"The models were limited to a given list of {kept_features} features."

    basis = "on the dev part"
    if settings["folds"] > 1:
        basis = (
            f"of the pooled predictions of a cross-validation with {settings['folds']} folds over "
            "the training and dev parts"
        )
    if len(settings["data"]) > 1:
        basis += f", for {settings['target']}" if settings["target"] else ", averaged over corpora"
    metric = spelled_metric(settings["metric"], kind_of_study(stored), len(settings["classes"]))
    yield ["Trials were ranked by their dev score: ", *metric, f" {basis}."]
    if (settings.get("augment") or {}).get("score"):
        yield "Each dev clip was scored both as it was and in a degraded copy."
    # Format 1 ranked the trials of a single family by their best epochs.
    ranked_by_best_epoch = "format" not in stored and len(settings["features"]) == 1
    if any(map(has_epochs, trials)) and not ranked_by_best_epoch:
        yield (
            "Where a model had several epochs or steps to choose from, each share of the dev data "
            "was scored at the one that was best on the rest."
        )
    yield from _limits(stored["study"].get("limits") or {})
    if states["pruned"]:
        yield f"The search ended {counted(states['pruned'], 'trial')} early."
    if states["failed"]:
        yield f"Training failed in {counted(states['failed'], 'trial')}."


def _sampling(stored: Stored, trials: int) -> Text:
    sampler: Text = ["the multivariate tree-structured Parzen estimator", references.TPE, "."]
    if stored.get("start"):
        return [
            f"The search began with the best settings of an earlier study, "
            f"“{stored['start']['study']}”; further ones were drawn at random or came from ",
            *sampler,
        ]
    if _is_auto(stored):
        return [
            "The search began with a fixed portfolio of settings; any further ones came from ",
            *sampler,
        ]
    if trials <= RANDOM_TRIALS:
        return ["The settings were drawn at random."]
    return [f"After {RANDOM_TRIALS} random trials, the settings were proposed by ", *sampler]


def _limits(limits: Mapping[str, float | None]) -> Iterator[str]:
    units = {"latency": "CPU seconds for a second of audio", "megabytes": "MB"}
    texts = [f"{limit:g} {units[name]}" for name, limit in limits.items() if limit]
    if texts:
        yield f"The selected model was to take no more than {listed(texts)}."


def _model(classifier: Classifier, name: str, *, is_auto: bool) -> Sentences:
    record = classifier.record
    recipes = [Recipe.from_flat(params) for params in trial_settings(record).values()]
    if len(recipes) == 1:
        yield from model_sentences(recipes[0], classifier, name)
    else:
        yield from _ensemble(classifier, name, recipes, is_auto=is_auto)
    if record.refit:
        yield (
            "Once selected, the model was trained again on the training and dev parts together, "
            "with the same settings."
        )
    elif len(classifier.members) > len(recipes):
        yield f"Counting the separate models of the folds, {len(classifier.members)} were averaged."
    yield from _fitted_on_dev(classifier)


def _ensemble(
    classifier: Classifier, name: str, recipes: Sequence[Recipe], *, is_auto: bool
) -> Sentences:
    outputs = "predictions" if classifier.task.kind == "regression" else "probabilities"
    if is_auto:
        yield [
            f"{name} was an ensemble that took a weighted mean of the {outputs} of {len(recipes)} "
            "trials, which greedy forward selection",
            references.ENSEMBLE_SELECTION,
            " chose by the squared error of the dev predictions.",
        ]
    else:
        yield (
            f"{name} was an ensemble that took the mean of the {outputs} of the {len(recipes)} "
            "best trials."
        )
    members = [
        list(model_sentences(recipe, classifier, f"Member {number}"))
        for number, recipe in enumerate(recipes, 1)
    ]
    # What holds for every member is said once, unless its subject is that member.
    shared = [
        sentence
        for sentence in members[0]
        if isinstance(sentence, str)
        and not sentence.startswith("It ")
        and all(sentence in member for member in members)
    ]
    yield from shared
    previous_inputs = None
    for introduction, inputs, *details in members:
        yield introduction
        yield "It read the same features." if inputs == previous_inputs else inputs
        yield from (sentence for sentence in details if sentence not in shared)
        previous_inputs = inputs


def _fitted_on_dev(classifier: Classifier) -> Iterator[str]:
    """What turns the model's outputs into its answers."""
    task = classifier.task
    wanted = classifier.record.study.get("threshold") or {}
    goal = next((f"a {name} of {share:g}" for name, share in wanted.items() if share), None)
    if isinstance(task, Classification):
        yield "The probabilities were calibrated by temperature scaling on the dev predictions."
        if task.threshold is not None:
            yield (
                f"The answer was {task.names[task.positive_class]} from a probability of "
                f"{task.threshold:.3f} upwards, a threshold that was chosen on the dev "
                f"predictions for {goal}."
            )
    elif isinstance(task, Multilabel):
        yield (
            "Each label's probability was calibrated by Platt's method, and its threshold was "
            f"chosen for {goal or 'the best F1'}, both on the dev predictions."
        )
    else:
        if any(member.calibration is not None for member in classifier.members):
            yield "The outputs were rescaled by a straight line, fitted on the dev predictions."
        yield (
            "Each prediction's 90% interval came from the 5th and 95th percentiles of the errors "
            "of the dev predictions."
        )
