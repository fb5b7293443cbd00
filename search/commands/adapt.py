"""`adapt`: fitting a deployed model to a new setting, from recordings without labels."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.extraction import Features
from eartune.features.sets import FROM_WORDS
from eartune.models.adaptation import Variety, adapted_members, is_lopsided, prediction_spread
from eartune.models.classifier import Classifier
from eartune.models.familiarity import fit_familiarity
from eartune.search.deployment.arguments import Items
from eartune.search.deployment.model import Model, load_model
from eartune.search.deployment.unlabelled import distinct_features, read_unlabelled
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.registry.packaging import complete_folder, package
from eartune.search.storage.folders import new_folder, unused_folder

# benchmarks/adaptation.py measures what these limits rest on.
FEWEST_EXAMPLES = 20
ENOUGH_EXAMPLES = 50


@explained()
def adapt(
    model: str | Path | Model,
    audio: Items,
    output: str | Path,
    *,
    rate: int | None = None,
    words: str | Path | None = None,
    force: bool = False,
    light: bool = False,
    home: str | Path | None = None,
) -> Path:
    """Fit a model to a new setting, such as another room, microphone or language.

    No labels are needed. Give at least 50 clips, from several speakers and of every class.

    Args:
        model: `CORPUS.TASK`, `CORPUS.TASK/3`, `CORPUS.TASK@alias`, a folder or a loaded model.
        audio: Anything that `Model.predict` takes: files, folders, manifests, tables or arrays.
        output: A folder that is empty or does not exist.
        rate: The arrays' sample rate in hertz.
        words: The table of the calls' word times, for a model of overlaps.
        force: Adapt even if the examples all seem to have the same class or value.
        light: Leave the encoder and the wheel of Eartune out of the folder.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The absolute path of the adapted model's folder, which `load_model` takes.

    >>> folder = adapt("voices.addressee/1", "voices/audio", "adapted", light=True)
    >>> len(load_model(folder).predict("voices/audio/s01_001.wav"))
    1
    """
    target = unused_folder(output)
    loaded = load_model(model, home=home)
    classifier = loaded.classifier
    if classifier.record.adapted_on:
        raise InputError(
            f"{loaded.reference} is already adapted: adapt the model that it was made from, and "
            "give it all the recordings"
        )
    if all(name in FROM_WORDS for name in classifier.frontend.sets):
        raise InputError(f"{loaded.reference} reads only words, so it has nothing to normalise")
    corpora = read_unlabelled(classifier, audio, rate, Path(words).expanduser() if words else None)
    features, speakers = distinct_features(classifier, corpora)
    _check_amount(len(features), speakers)
    adapted = _adapted(classifier, features, speakers)
    _check_variety(classifier, adapted, features, force=force)
    with new_folder(target) as folder:
        package(adapted, folder)
        complete_folder(folder, light=light, classifier=adapted)
    return target


def _adapted(classifier: Classifier, features: Features, speakers: pd.Series) -> Classifier:
    frontend = classifier.frontend
    familiarity = classifier.familiarity
    usual = _usual_outputs(classifier)
    if familiarity:
        # From now on, it is input unlike the new setting that deserves a warning.
        familiarity = fit_familiarity(features, speakers.to_numpy(str), frontend)
    return replace(
        classifier,
        members=adapted_members(classifier.members, features, frontend, classifier.task, usual),
        record=classifier.record.model_copy(update={"adapted_on": len(features)}),
        familiarity=familiarity,
    )


def _check_amount(count: int, speakers: pd.Series) -> None:
    if count < FEWEST_EXAMPLES:
        raise InputError(
            f"adapting needs at least {FEWEST_EXAMPLES} different examples with speech, but there "
            f"are {count}; {ENOUGH_EXAMPLES} or more are better"
        )
    if count < ENOUGH_EXAMPLES:
        say(f"Note: {count} examples are few; {ENOUGH_EXAMPLES} or more give a steadier model.")
    if speakers.nunique() == 1 and speakers.iloc[0]:
        say("Note: all examples are of one speaker, so the model is fitted to that voice too.")


def _usual_outputs(classifier: Classifier) -> Floats:
    familiarity = classifier.familiarity
    if familiarity and familiarity.usual_outputs is not None:
        return familiarity.usual_outputs
    return classifier.dev_probabilities


def _check_variety(
    original: Classifier, adapted: Classifier, features: Features, *, force: bool
) -> None:
    task = original.task
    usual_spread = original.familiarity.usual_spread if original.familiarity else None
    usual_spread = usual_spread or prediction_spread(task, original.dev_probabilities)
    variety = Variety(
        prediction_spread(task, adapted.probabilities(features)) / (usual_spread or 1),
        is_lopsided(task, original.probabilities(features), _usual_outputs(original)),
    )
    finding = f"the adapted model's predictions spread {variety.spread:.0%} as widely as usual"
    if variety.is_lopsided:
        finding = f"the model gave most of these examples the same answer, and {finding}"
    finding += (
        ". If they nearly all have the same class or value, adapting takes that for the norm, and "
        "makes the model worse"
    )
    if variety.is_too_small and not force:
        raise InputError(f"{finding}. Add examples of the other kinds, or pass --force.")
    if variety.is_doubtful:
        say(f"Warning: {finding}. Check the adapted model on some labelled examples.")
