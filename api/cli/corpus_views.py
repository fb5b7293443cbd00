"""How `check` shows a study's corpora."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from eartune.cli.console import table

if TYPE_CHECKING:
    from eartune.data_io.checks.description import Description
    from eartune.search.commands.check import Checked

SPEAKERS_SHOWN = 30
SHORTCUTS_SHOWN = 12
BARS = " ▁▂▃▄▅▆▇█"


def described(checked: "Checked") -> Iterator[Any]:
    """The lines and tables for each corpus, and then the findings."""
    for name, corpus in checked.corpora.items():
        yield f"{name}: {', '.join(_facts(corpus))}"
        yield _target_table(corpus) if corpus.kind == "regression" else _class_table(corpus)
        if corpus.classes and 0 < corpus.speakers <= SPEAKERS_SHOWN:
            yield _speaker_table(corpus)
        if corpus.agreement:
            yield _agreement_table(corpus)
        if corpus.shortcuts:
            yield _shortcut_table(corpus)
    yield from (f"{finding.kind}: {finding.message}" for finding in checked.findings)
    if not checked.findings:
        yield "No problem found."


def _facts(corpus: "Description") -> Iterator[str]:
    yield f"{corpus.examples} examples"
    if corpus.unlabelled:
        yield f"{corpus.unlabelled} of them unlabelled"
    yield f"{corpus.speakers} {corpus.unit}s" if corpus.speakers else "speakers unknown"
    if corpus.decisions:
        yield f"{corpus.decisions} decisions"
    if corpus.seconds:
        yield f"{corpus.seconds / 3600:.2f} h"


def _target_table(corpus: "Description") -> Any:
    rows = [
        [name, part, summary.count, summary.mean, summary.sd, summary.min, summary.max]
        for name, by_part in corpus.targets.items()
        for part, summary in by_part.items()
    ]
    return table(["target", "part", "values", "mean", "sd", "min", "max"], rows)


def _agreement_table(corpus: "Description") -> Any:
    metric = "r" if corpus.kind == "regression" else "UAR"
    headers = ["target", "raters", "for each clip", "Krippendorff's alpha"]
    rows = [
        [of.target, of.raters, f"{of.ratings_per_example:.1f}", of.alpha, of.one_against_rest]
        for of in corpus.agreement
    ]
    return table([*headers, f"one against the rest ({metric})"], rows)


def _shortcut_table(corpus: "Description") -> Any:
    """The best of what was tried in place of listening, whether or not it is a finding."""
    best = sorted(corpus.shortcuts, key=lambda shortcut: -shortcut.score)[:SHORTCUTS_SHOWN]
    rows = [
        [f"{of.name}, for {of.target}" if of.target else of.name, of.score, of.chance]
        for of in best
    ]
    return table(["the label from this alone", best[0].metric, "chance"], rows)


def _class_table(corpus: "Description") -> Any:
    peak = max(map(max, corpus.length_densities.values()), default=0) or 1

    def count(by_speaker: dict[str, int]) -> str:
        total = sum(by_speaker.values())
        return f"{total} ({len(by_speaker)})" if total and corpus.speakers else str(total)

    def row(label: str) -> list[str]:
        densities = corpus.length_densities.get(label, [])[::2]
        bars = "".join(BARS[round((len(BARS) - 1) * density / peak)] for density in densities)
        return [label, *map(count, corpus.counts[label].values()), bars]

    train = f"train ({corpus.unit}s)" if corpus.speakers else "train"
    lengths = f"lengths, 0 to {corpus.length_grid[-1]:.1f} s" if corpus.length_grid else ""
    return table(
        ["label" if corpus.kind == "multilabel" else "class", train, "dev", "test", lengths],
        map(row, corpus.classes),
    )


def _speaker_table(corpus: "Description") -> Any:
    rows = []
    for part in corpus.splits:
        by_class = [corpus.counts[label][part] for label in corpus.classes]
        for speaker in sorted(set[str]().union(*by_class)):
            rows.append([part, speaker, *(counts.get(speaker, 0) for counts in by_class)])
    return table(["part", corpus.unit, *corpus.classes], rows)
