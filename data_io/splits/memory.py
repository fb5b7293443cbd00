"""What is remembered of a corpus's split, so that no speaker changes part when its file does."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from eartune.data_io.corpora.sources import CorpusSource
from eartune.data_io.splits.identity import plain_id

_FORMAT = 2
_SCOPE = re.compile(r"([0-9a-f]{8}/)?")
_KEY = re.compile(r"[0-9a-f]{32}")


@dataclass
class SplitMemory:
    """The draws that were made for one corpus.

    A draw beside a given part is kept apart from the corpus's other draws, in a scope of its own.
    """

    parts: dict[str, str] = field(default_factory=dict)
    """The part of each drawn speaker or key, whose name follows that of its scope."""
    speakers: list[str] = field(default_factory=list)
    """Every speaker id that the corpus has had, as it was first spelt."""
    first_release_scopes: list[str] = field(default_factory=list)
    """The draws of release 0.1.0, which took a test part even from rows declared as train."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        if stored.get("format") == _FORMAT:
            return cls(stored["parts"], stored["speakers"], stored["first_release_scopes"])
        # Release 0.1.0 stored just the parts.
        names = {_SCOPE.sub("", name, count=1) for name in stored}
        scopes = {name.removesuffix(_SCOPE.sub("", name, count=1)) for name in stored}
        speakers = sorted(name for name in names if not _KEY.fullmatch(name))
        return cls(dict(stored), speakers, sorted(scopes))

    def to_dict(self) -> dict[str, Any]:
        return {"format": _FORMAT} | asdict(self)

    def scope(self, drawn: Sequence[int], source: CorpusSource) -> str:
        """The scope of a draw of these parts, beside the source's lists of speakers."""
        if len(drawn) == 2:
            return ""
        as_typed = _scope(drawn, source.dev, source.test)
        if as_typed in self.first_release_scopes:
            return as_typed
        return _scope(drawn, list(map(plain_id, source.dev)), list(map(plain_id, source.test)))


def _scope(drawn: Sequence[int], dev: Sequence[str], test: Sequence[str]) -> str:
    description = ascii((list(drawn), sorted(dev), sorted(test)))
    return f"{hashlib.sha256(description.encode()).hexdigest()[:8]}/"
