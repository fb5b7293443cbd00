"""What `model: auto` stands for: the families and feature sets that suit a corpus."""

from collections.abc import Sequence

from eartune.features.encoders.embeddings import Embeddings
from eartune.features.sets import EXTRACTORS, extractor_class, kind_of
from eartune.models.recipe import Sets

FAMILIES_BY_KIND = {
    "vectors": ("ridge", "svm", "dnn"),
    "frames": ("attention", "lstm"),
    "tokens": ("text-cnn",),
}


def auto_families(given: Sequence[Sets], default: Sets | None) -> dict[str, list[Sets]]:
    """For each family, the feature sets that it is tried on.

    `given` are the study's own choices. `default` is None for a corpus of audio clips, and
    otherwise the sets that the corpus has, such as `table`.
    """
    choices = list(given) or [default or _best_audio_features()]
    if default is None:
        choices += [frames for sets in choices if (frames := _frames_beside(sets))]
    families: dict[str, list[Sets]] = {}
    for sets in dict.fromkeys(choices):
        for family in FAMILIES_BY_KIND[kind_of(sets[0])]:
            families.setdefault(family, []).append(sets)
    return families


def _best_audio_features() -> Sets:
    """An encoder alone, if one is installed, so that the model is free of openSMILE's licence."""
    return ("compare",) if Embeddings.missing_modules() else ("embeddings",)


def _frames_beside(sets: Sets) -> Sets | None:
    """The frames that come from the same pass as a set's vectors, and so cost no more time."""
    if sets[0] not in EXTRACTORS or kind_of(sets[0]) != "vectors":
        return None
    return extractor_class(sets[0]).frames[:1] or None
