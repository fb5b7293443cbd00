"""The models that stored studies registered, for the commands that take a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from eartune.data_io.errors import InputError
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.registry.model_version import Version
from eartune.search.registry.versions import Registry
from eartune.search.storage.home import Home
from eartune.search.study.settings import Study, read_study
from eartune.search.tracking.client import has_runs

if TYPE_CHECKING:
    import optuna

Rival = Model | Study | str | Path


def study_version(study: "optuna.Study", corpus: str, registry: Registry) -> Version | None:
    """The version that this study registered last for the corpus, champion or not."""
    stored = study.user_attrs["eartune"]
    return registry.latest_of_study(f"{corpus}.{stored['settings']['task']}", stored["id"])


def models_to_compare(
    first: Rival, second: Rival, home: HomeLike
) -> tuple[tuple[Model, Model], bool]:
    """The two models that are meant, and whether either was named by its study.

    A study of several corpora stands for its model of the one corpus that both sides have.
    """
    studies = [_stored_study(rival, Home.at(home)) for rival in (first, second)]
    sides = []
    for rival, study in zip((first, second), studies, strict=True):
        if study is not None:
            sides.append(_study_models(study, Home.at(home)))
        else:
            assert not isinstance(rival, Study)
            sides.append([load_model(rival, home=home)])
    pairs = [(one, other) for one in sides[0] for other in sides[1]]
    if len(pairs) > 1:
        pairs = [(one, other) for one, other in pairs if _corpus(one) == _corpus(other)]
    if len(pairs) != 1:
        references = ", ".join(model.reference for side in sides for model in side)
        raise InputError(
            f"a study of several corpora has a model for each: name two of {references}, with --dev"
        )
    return pairs[0], any(study is not None for study in studies)


def _corpus(model: Model) -> str:
    return model.classifier.record.corpus


def _stored_study(rival: Rival, home: Home) -> "optuna.Study | None":
    """The study that is meant, or None for a model. A model wins where both have the name."""
    if isinstance(rival, str | Path) and Path(rival).is_file():
        rival = read_study(Path(rival))[0]
    if not isinstance(rival, Study) and _is_model(rival, home):
        return None
    # Comparing two models starts sooner without Optuna.
    from eartune.search.engine.trial_store import find_study, stored_studies

    if isinstance(rival, Study):
        return find_study(rival.name, home, rival.storage)
    return stored_studies(home).get(str(rival))


def _is_model(rival: Model | str | Path, home: Home) -> bool:
    if not isinstance(rival, str) or "/" in rival or "@" in rival:
        return True
    return has_runs(home) and rival in Registry(home).names()


def _study_models(study: "optuna.Study", home: Home) -> list[Model]:
    registry = Registry(home)
    corpora = study.user_attrs["eartune"]["settings"]["data"]
    versions = [study_version(study, corpus, registry) for corpus in corpora]
    if not any(versions):
        raise InputError(f"the study {study.study_name} has registered no model yet")
    return [load_model(version.reference, home=home.path) for version in versions if version]
