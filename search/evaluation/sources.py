"""Finding and reading again the corpora of the study that made a model."""

from contextlib import suppress
from pathlib import Path
from typing import cast

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.corpora.target_names import with_targets
from eartune.data_io.corpus import Corpus, Kind
from eartune.data_io.errors import InputError
from eartune.search.deployment.model import Model
from eartune.search.storage.home import Home
from eartune.search.study.corpora import read, with_known_spellings

KINDS = ("manifest", "table", "overlaps")


def moved(source: CorpusSource, old_home: str, home: Home) -> CorpusSource:
    """The source with the present paths of the files that have moved along with the home."""
    return source.map_paths(lambda path: home.follow(path, old_home))


def study_sources(model: Model) -> dict[str, CorpusSource]:
    """Each corpus of the model's study, by its name."""
    record = model.classifier.record
    return {
        name: moved(CorpusSource(**settings), record.home, model.home)
        for name, settings in record.study["corpora"].items()
    }


def files_of(source: CorpusSource) -> set[Path]:
    """The tables that hold a source's rows."""
    given = next(getattr(source, kind) for kind in KINDS if getattr(source, kind))
    return {path.resolve() for path in (given.values() if isinstance(given, dict) else [given])}


def read_again(model: Model, name: str) -> Corpus:
    """A corpus of the model's study as it is now, with its speakers spelt as they were."""
    record = model.classifier.record
    known = list(record.used_groups[name])
    if name == record.corpus:
        known += record.groups["test"]
    corpus = read(
        name,
        study_sources(model)[name],
        model.classes,
        kind=cast(Kind, model.classifier.task.kind),
        decide_by=record.decide_by,
    )
    return with_known_spellings(with_model_targets(corpus, model), known)


def with_model_targets(corpus: Corpus, model: Model) -> Corpus:
    """The corpus with its numbers, or its several labels, named and ordered as the model's are."""
    return corpus if corpus.kind == "classification" else with_targets(corpus, model.classes)


def readable_corpora(model: Model) -> list[Corpus]:
    """Those corpora of the model's study that can still be read."""
    corpora = []
    for name in model.classifier.record.used_groups:
        with suppress(InputError):
            corpora.append(read_again(model, name))
    return corpora
