"""One name and one order for the targets, or the labels, of several corpora."""

from collections.abc import Sequence
from dataclasses import replace

from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError, Problem, raise_problems
from eartune.data_io.tables.spelling import canonical


def align_targets(corpora: Sequence[Corpus], names: Sequence[str] | None = None) -> list[Corpus]:
    """A study's regression or multi-label corpora, with the same columns in their `targets`.

    Those are the `names` if any are given, and otherwise the first corpus's. A target that never
    varies is an error, since nothing could be learnt from it.
    """
    if names is None:
        names = corpora[0].classes
        renamed = [set(_new_names(corpus, names).values()) for corpus in corpora]
        if any(found != set(names) for found in renamed):
            sides = "".join(f"\n  {each.name}: {', '.join(each.classes)}" for each in corpora)
            raise InputError(
                f"the corpora's targets differ:{sides}\n"
                "Rename them with each corpus's `labels`, or keep the shared ones with `classes`."
            )
    aligned = [with_targets(corpus, names) for corpus in corpora]
    for corpus in aligned:
        raise_problems(corpus.source, constant_targets(corpus))
    return aligned


def with_targets(corpus: Corpus, names: Sequence[str]) -> Corpus:
    """The corpus with just these columns in its `targets`, such as those of a model.

    Case and spacing do not count, and a single number is the same target under any name. A label
    that no example has is 0 throughout, but a number that the corpus lacks is an error.
    """
    new_names = _new_names(corpus, names)
    lacking = [name for name in names if name not in new_names.values()]
    if lacking and corpus.kind == "regression":
        raise InputError(
            f"{corpus.source} has no target {', '.join(lacking)}; it has "
            f"{', '.join(corpus.classes)}"
        )
    targets = corpus.targets.rename(columns=new_names).reindex(columns=list(names), fill_value=0)
    targets = targets.astype("float32")
    targets.loc[~corpus.is_labelled] = float("nan")
    ratings = corpus.ratings
    if ratings is not None:
        ratings = ratings.assign(target=ratings["target"].map(new_names))
        ratings = ratings[ratings["target"].isin(names)].reset_index(drop=True)
    return replace(corpus, targets=targets, ratings=ratings)


def constant_targets(corpus: Corpus) -> list[Problem]:
    """A problem for each of the `targets` that has fewer than two different values."""
    problems: list[Problem] = []
    for name in corpus.targets:
        values = corpus.targets[name].dropna()
        if values.empty:
            problems.append((None, f"{name} has no value in any row"))
        elif values.nunique() == 1:
            (first,) = corpus.take([values.index[0]]).places()
            text = f"{name} is {values.iloc[0]:g} here and in every other row"
            problems.append((first, f"{text}; a target must vary"))
    return problems


def _new_names(corpus: Corpus, names: Sequence[str]) -> dict[str, str]:
    if corpus.kind == "regression" and len(names) == len(corpus.classes) == 1:
        return {corpus.classes[0]: names[0]}
    spellings = {canonical(name): name for name in names}
    return {
        name: name if name in names else spellings.get(canonical(name), name)
        for name in corpus.classes
    }
