"""`models`, `promote` and `pull`: looking after registered models."""

import tempfile
from pathlib import Path

from eartune.data_io.errors import InputError
from eartune.search.deployment.model import HomeLike
from eartune.search.messages.failures import explained
from eartune.search.registry.versions import CHAMPION, Registry, Version
from eartune.search.storage.home import Home
from eartune.search.tracking.client import has_runs


@explained()
def pull(reference: str, folder: str | Path | None = None, *, home: HomeLike = None) -> Path:
    """Copy a registered model to a new folder, which then needs no registry, cache or corpus."""
    registry = Registry(Home.at(home))
    version = registry.find(reference)
    # Not the bare name, or the folder would from then on stand in for the champion.
    target = Path(folder or f"{version.name}-v{version.version}").expanduser().absolute()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{target} already exists and is not empty: name another folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as partial:
        (whole := Path(partial, "model")).mkdir()
        registry.download(version, whole)
        whole.replace(target)
    return target


@explained()
def list_models(name: str | None = None, *, home: HomeLike = None) -> list[Version]:
    """Every version of one registered model, or of all."""
    if not has_runs(Home.at(home)):
        return []
    registry = Registry(Home.at(home))
    names = [registry.find(name).name] if name else registry.names()
    return [version for own in names for version in registry.versions(own)]


@explained()
def promote(reference: str, *, alias: str = CHAMPION, home: HomeLike = None) -> Version:
    """Point an alias at `CORPUS.TASK/VERSION`."""
    return Registry(Home.at(home)).promote(reference, alias)
