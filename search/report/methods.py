"""The methods section: what was done, in words and tables that can go into a paper."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from eartune.data_io.corpus import PARTS
from eartune.models.classifier import Classifier
from eartune.models.record import Record
from eartune.search.deployment.model import Model
from eartune.search.engine.trial_store import RANDOM_TRIALS, Trial
from eartune.search.report.page import Block, Table
from eartune.search.storage.home import file_name

METRICS = {"uar": "UAR", "macro_f1": "macro-F1"}
SPELLED = {"uar": "unweighted average recall (UAR)", "macro_f1": "macro-averaged F1"}
Stored = Mapping[str, Any]
"""What the ledger keeps of a study: its `study`, `settings` and `space`."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def method_blocks(
    stored: Stored, trials: Sequence[Trial], models: Mapping[str, Model], *, test: bool
) -> list[Block]:
    classifiers = [model.classifier for model in models.values()]
    sentences = [
        *(_data(own.record) for own in classifiers),
        f"The classes were {', '.join(stored['settings']['classes'])}.",
        *_search(stored, trials),
        *(_winner(own, len(classifiers) > 1) for own in classifiers),
        "The test part was used for neither training nor selection"
        + ("." if test else ", and is not scored here."),
    ]
    if versions := {name: at for own in classifiers for name, at in own.record.versions.items()}:
        sentences.append(f"Versions: {', '.join(map(' '.join, versions.items()))}.")
    space = Table("space", _space(stored, classifiers), "The search space, and what was chosen.")
    return [" ".join(sentences), *map(_split, classifiers), space]


def _data(record: Record) -> str:
    def part(name: str) -> str:
        groups = record.groups[name]
        whose = f" from {counted(len(groups), record.unit)}" if groups else ""
        return f"{counted(record.examples[name], f'{name} example')}{whose}"

    if record.unit == "example":
        how = "by example, as its speakers are unknown, so results may be speaker-dependent"
    elif record.speaker_dependent:
        how = "with speakers shared between parts, so results are speaker-dependent"
    else:
        how = f"by {record.unit}"
    train, dev, test = map(part, PARTS)
    return f"The corpus {record.corpus} was split {how}: {train}, {dev} and {test}."


def _search(stored: Stored, trials: Sequence[Trial]) -> Iterator[str]:
    settings, states = stored["settings"], Counter(trial.state for trial in trials)
    families = " and ".join(
        f"{model} on {' or '.join('+'.join(sets) for sets in choices)} features"
        for model, choices in settings["features"].items()
    )
    yield (
        f"We searched the hyperparameters of {families} in {counted(len(trials), 'trial')} "
        f"({', '.join(f'{count} {state}' for state, count in sorted(states.items()))}) with "
        f"Optuna's multivariate TPE sampler ({RANDOM_TRIALS} start-up trials, seed "
        f"{settings['seed']})."
    )
    for name, own in settings["extractors"].items():
        if own:
            yield f"The {name} features were extracted with {_pairs(own)}."
    if settings["select"]:
        yield f"They were limited to a list of {settings['select']}."
    basis = "on the dev part"
    if settings["folds"] > 1:
        basis = f"over the pooled predictions of {settings['folds']} folds of train and dev"
    if len(settings["data"]) > 1:
        basis += f" of {settings['target']}" if settings["target"] else ", averaged over corpora"
    yield f"Trials were scored by {SPELLED[settings['metric']]} {basis}."
    if len(settings["features"]) > 1:
        yield "To rank them across families, each speaker's epoch was chosen on the other speakers."
    if states["pruned"]:
        yield "A trial was pruned when it stalled below the median of its family's complete trials."


def _winner(classifier: Classifier, named: bool) -> str:
    record, members = classifier.record, len(classifier.members)
    params = dict(record.params)
    kind = f"{params.pop('model')} on {params.pop('features')}"
    averaged = f" It averages the probabilities of {members} trained models." if members > 1 else ""
    partners = "".join(
        f", joined by trial {at} ({_pairs(own)})" for at, own in record.partners.items()
    )
    return (
        f"The selected model{f' for {record.corpus}' * named} is that of trial {record.trial} "
        f"({kind}, seed {record.seed}), with {_pairs(params)}{partners}; its dev "
        f"{METRICS[record.metric]} was {record.dev:.3f}.{averaged}"
    )


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def _split(classifier: Classifier) -> Table:
    record = classifier.record
    frame = pd.DataFrame({"part": PARTS, "examples": [record.examples[part] for part in PARTS]})
    if record.unit != "example":
        frame[f"{record.unit}s"] = [", ".join(record.groups[part]) for part in PARTS]
    return Table(f"split-{file_name(record.corpus)}", frame, f"The split of {record.corpus}.")


def _space(stored: Stored, classifiers: Sequence[Classifier]) -> pd.DataFrame:
    def described(domain: Any) -> str:
        if isinstance(domain, dict):
            return f"{domain['low']:g} to {domain['high']:g}{', log scale' * domain['log']}"
        return ", ".join(map(str, domain)) if len(domain) > 1 else f"fixed: {domain[0]}"

    def chosen(params: Mapping[str, Any], model: str, name: str) -> str:
        """A width has a value for each layer."""
        layers = (key for key in params if key.removeprefix(f"{name}_").isdecimal())
        keys = [name] if name in params else layers
        values = (params[key] for key in keys if params["model"] == model)
        return ", ".join(f"{at:.4g}" if isinstance(at, float) else str(at) for at in values)

    rows = [
        {"model": model, "parameter": name, "range": described(domain)}
        | {
            "chosen" + f" for {own.record.corpus}" * (len(classifiers) > 1): chosen(
                own.record.params, model, name
            )
            for own in classifiers
        }
        for model, domains in stored["space"].items()
        for name, domain in domains.items()
    ]
    rows.sort(key=lambda row: (row["model"], row["range"].startswith("fixed")))
    return pd.DataFrame(rows)
