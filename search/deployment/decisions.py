"""Which new clips belong to one decision, for a model with `decide_by`."""

from collections.abc import Sequence
from dataclasses import dataclass

from eartune.data_io.corpora.decisions import with_decisions
from eartune.data_io.corpus import Corpus
from eartune.data_io.errors import InputError
from eartune.data_io.tables.table import Table
from eartune.models.classifier import Classifier
from eartune.search.deployment.answers import TOGETHER
from eartune.search.messages.progress import say


@dataclass(frozen=True)
class Pooling:
    """The model's `decide_by`, unless the user wants one answer in all or one for each clip."""

    decide_by: str | None
    together: bool = False

    @classmethod
    def checked(cls, classifier: Classifier, *, together: bool, each_clip: bool) -> "Pooling":
        decide_by = classifier.record.decide_by
        if together and each_clip:
            raise InputError("--together and --each-clip contradict each other: give one")
        if together and not decide_by:
            raise InputError(
                "--together is for a model that decides about a person or a visit: "
                "train one with `decide_by` in its study"
            )
        return cls(None if each_clip else decide_by, together)

    def of_clips(self, count: int) -> list[str] | None:
        """The decision of each of some clips that no table describes; None if each is its own."""
        if self.together and count:
            return [TOGETHER] * count
        if self.decide_by and count > 1:
            say(
                f"Note: this model decides by {self.decide_by}, but each clip is answered by "
                f"itself. Give a manifest with a `{self.decide_by}` column, or add --together "
                f"if all the clips are of one {self.decide_by}."
            )
        return None

    def of_corpora(self, corpora: Sequence[Corpus]) -> list[str] | None:
        """The decision of each of the corpora's examples; None if each is its own."""
        corpora = [corpus for corpus in corpora if len(corpus)]
        if not self.decide_by or self.together:
            return self.of_clips(sum(map(len, corpora)))
        lacking = [corpus for corpus in corpora if not _has_column(corpus, self.decide_by)]
        if len(lacking) == len(corpora):
            return self.of_clips(sum(map(len, corpora)))
        if lacking:
            raise InputError(
                f"{lacking[0].source} has no `{self.decide_by}` column, unlike the rest: "
                "give it one, or add --each-clip"
            )
        decided = [with_decisions(corpus, self.decide_by) for corpus in corpora]
        return [name for corpus in decided for name in corpus.examples["decision"]]


def _has_column(corpus: Corpus, header: str) -> bool:
    table = Table(corpus.source, corpus.columns, headers=dict(corpus.headers))
    return table.find(header) is not None
