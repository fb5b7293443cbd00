"""`general.TASK`: the model that a study of several corpora makes for unknown audio."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from eartune.models.classifier import Classifier
from eartune.models.familiarity import fit_familiarity
from eartune.models.generalisation import General, merged, train_general, usual_outputs
from eartune.models.record import Record
from eartune.search.engine.ensembles import Winner
from eartune.search.engine.general import (
    GENERAL,
    corpora_share_speakers,
    entries_of,
    general_trials,
    has_general_model,
)
from eartune.search.engine.search import Search
from eartune.search.messages.progress import say
from eartune.search.registry.assembly import Candidate, version_tags
from eartune.search.study.plan import Plan, digest
from eartune.search.study.records import shared_facts


def general_candidate(
    plan: Plan, search: Search, study_id: str, executor: Executor
) -> Candidate | None:
    """The study's model for unknown audio, trained on all its corpora. One corpus gives none."""
    trials = general_trials(search.eligible, plan.study)
    if not has_general_model(plan) or not trials:
        return None
    name = f"{GENERAL}.{plan.study.task}"
    say(f"Choosing {name} among {len(trials)} candidates, by leaving corpora out.")
    most = plan.study.ensemble_size(len(plan.space.features), plan.fold_count)
    if search.meter and not search.limits.allow(search.meter.total(trials)):
        most = 1  # Each trial is within the limits by itself, but a blend might not be.
    general = train_general(
        search.data,
        entries_of(trials, plan.study.seed),
        most=most,
        share_speakers=corpora_share_speakers(plan),
        mapping=executor.map,
    )
    if general is None:
        say(f"There is no {name}, since training diverged without one of the corpora.")
        return None

    order = np.argsort(np.negative(general.shares), kind="stable")
    places = [place for place in order if general.shares[place]]
    scores = replace(search.data, target=None).scores(general.predictions)
    winner = Winner(
        [trials[place] for place in places],
        [general.shares[place] for place in places],
        dict(zip(plan.study.corpora, general.predictions, strict=True)),
        scores.dev,
    )
    by_corpus = ", ".join(f"{corpus} {score:.3f}" for corpus, score in scores.by_corpus.items())
    say(f"{name} scores {scores.dev:.3f} on the mean of the left-out corpora ({by_corpus}).")
    tags = version_tags(plan, 0, study_id, winner) | {GENERAL: "true"}
    # Its score can be compared only with one for the same corpora.
    others = [plan.fingerprint(index, 1) for index in range(1, len(plan.corpora))]
    tags["dev_examples"] = digest([tags["dev_examples"], *others])
    return Candidate(name, winner, _classifier(plan, search, general, winner), tags)


def _classifier(plan: Plan, search: Search, general: General, winner: Winner) -> Classifier:
    """A record describes one corpus, so this one has the study's first."""
    first, *partners = winner.trials
    facts = shared_facts(plan)[plan.corpora[0].name]
    facts["speaker_dependent"] = any(split.speaker_dependent for split in plan.splits)
    record = Record(
        **facts,
        trial=first.number,
        seed=first.seed_in(plan.study.seed),
        params=first.params,
        partners={trial.number: trial.params for trial in partners},
        dev=winner.dev,
        general=True,
        refit=True,
    )
    sets = dict.fromkeys(name for member in general.members for name in member.preprocessor.sets)
    frontend = plan.frontend.only(sets)
    examples = merged(search.data)
    familiarity = fit_familiarity(examples.features, examples.groups, frontend)
    if familiarity:
        outputs = usual_outputs(search.data)
        familiarity = replace(familiarity, usual_outputs=outputs, usual_spread=general.spread)
    predictions = winner.clean_predictions(search.data.corpora[0])
    classifier = Classifier(
        plan.classes, frontend, general.members, record, predictions, familiarity
    )
    return classifier.with_task(general.task)
