"""`models`, `promote` and `pull`: looking after registered models."""

from pathlib import Path

from eartune.search.messages.failures import explained
from eartune.search.messages.listing import Listing
from eartune.search.registry.model_version import CHAMPION, Version
from eartune.search.registry.packaging import complete_folder
from eartune.search.registry.versions import Registry
from eartune.search.storage.folders import new_folder, unused_folder
from eartune.search.storage.home import Home
from eartune.search.tracking.client import announce_elsewhere, has_runs, server_uri


@explained()
def pull(
    reference: str,
    folder: str | Path | None = None,
    *,
    light: bool = False,
    home: str | Path | None = None,
) -> Path:
    """Copy a registered model to a new folder, which then needs no registry, cache or corpus.

    Args:
        reference: `CORPUS.TASK` for the champion, `CORPUS.TASK/3` or `CORPUS.TASK@alias`.
        folder: A folder that is empty or does not exist; by default `NAME-vVERSION`.
        light: Leave out the encoder and the wheel of Eartune.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The folder's absolute path, which `load_model` takes.

    >>> load_model(pull("voices.addressee/1", "pulled")).classes
    ['human', 'machine']
    """
    registry = Registry(Home.at(home))
    version = registry.find(reference)
    # A folder with the model's bare name would from then on stand in for the champion.
    target = unused_folder(folder or f"{version.name}-v{version.version}")
    with new_folder(target) as copy:
        registry.download(version, copy)
        complete_folder(copy, light=light)
    return target


@explained()
def list_models(name: str | None = None, *, home: str | Path | None = None) -> Listing[Version]:
    """List the versions of registered models.

    Args:
        name: One model, `CORPUS.TASK`; by default all of them.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        A list of each model's versions, oldest first. Its `to_frame()` is a DataFrame.

    >>> list_models(home="a-folder-without-models")
    []
    """
    place = Home.at(home)
    if uri := server_uri():
        announce_elsewhere(place, uri)
    if not has_runs(place):
        return Listing()
    registry = Registry(place)
    names = [registry.model_name(name)] if name else registry.names()
    return Listing(version for model in names for version in registry.versions(model))


@explained()
def promote(reference: str, *, alias: str = CHAMPION, home: str | Path | None = None) -> Version:
    """Point an alias at a version. A champion chosen in this way is not moved by a search.

    Args:
        reference: The version, as in `CORPUS.TASK/3`.
        alias: The alias to move, made of letters, digits, `_` and `-`.
        home: The folder of runs and models; by default `EARTUNE_HOME` or `./mlruns`.

    Returns:
        The version, with its new alias.

    >>> "reviewed" in promote("voices.addressee/2", alias="reviewed").aliases
    True
    """
    return Registry(Home.at(home)).promote(reference, alias)
