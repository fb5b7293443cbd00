"""Results as text and tables for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from eartune.cli.console import cell, table

if TYPE_CHECKING:
    from eartune.data_io.description import Description
    from eartune.models.evaluation.results import Evaluation
    from eartune.search.checking import Checked
    from eartune.search.ledger import Trial
    from eartune.search.running import Result

BEST_SHOWN, SPEAKERS_SHOWN = 5, 30
BARS = " ▁▂▃▄▅▆▇█"


def trials(shown: Sequence["Trial"], among: Sequence["Trial"]) -> Any:
    """Each with the parameters that vary within the study."""
    seen: dict[str, set[Any]] = {}
    for trial in among:
        for name, value in trial.params.items():
            seen.setdefault(name, set()).add(value)
    is_fair = len(seen.get("model", ())) > 1

    def row(trial: "Trial") -> list[Any]:
        varied = (f"{name}={cell(at)}" for name, at in trial.params.items() if len(seen[name]) > 1)
        scores = [trial.fair] * is_fair + [trial.dev]
        return [trial.number, trial.state, *scores, f"{trial.seconds:.1f}", " ".join(varied)]

    headers = ["trial", "state", *["fair"] * is_fair, "dev", "seconds", "parameters"]
    return table(headers, map(row, shown))


def search_result(result: "Result") -> Iterator[Any]:
    from eartune.search.ledger import ranked

    counts = ", ".join(f"{n} {state}" for state, n in result.to_dict()["trials"].items())
    yield f"Study {result.study}: {counts} ({result.seconds:.0f} s). Best by {result.metric}:"
    yield trials(ranked(result.trials)[:BEST_SHOWN], result.trials)
    for own in result.registered:
        yield f"Registered {own.name} version {own.version}. {own.note or 'It is the champion.'}"


def interval(bounds: tuple[float, float] | None) -> str:
    return "none for one speaker" if bounds is None else f"{bounds[0]:.3f} to {bounds[1]:.3f}"


def evaluation(result: "Evaluation") -> Iterator[Any]:
    who = "" if result.speakers is None else f" from {_count(result.speakers, result.corpus.unit)}"
    yield f"{_count(result.n, 'example')}{who} of {result.corpus.name}"
    yield (
        f"UAR {result.uar:.3f} (95%: {interval(result.uar_ci)}), "
        f"macro-F1 {result.macro_f1:.3f}, accuracy {result.accuracy:.3f}"
    )
    figures = ([label, *own.values()] for label, own in result.classes.items())
    yield table(["class", "precision", "recall", "F1", "support"], figures)
    counts = ([label, *row] for label, row in zip(result.labels, result.confusion, strict=True))
    yield table(["true \\ predicted", *result.labels], counts)
    yield from result.notes


def evaluations(heading: str, results: Mapping[str, "Evaluation"]) -> Any:
    rows = (
        [name, own.n, own.uar, own.uar_ci and interval(own.uar_ci), own.macro_f1, own.accuracy]
        for name, own in results.items()
    )
    return table([heading, "n", "UAR", "95%", "macro-F1", "accuracy"], rows)


def checked(result: "Checked") -> Iterator[Any]:
    for name, corpus in result.corpora.items():
        audio = f", {corpus.seconds / 3600:.2f} h" if corpus.seconds else ""
        yield f"{name}: {corpus.examples} examples, {corpus.speakers} speakers or dialogues{audio}"
        yield _classes(corpus)
        if 0 < corpus.speakers <= SPEAKERS_SHOWN:
            yield _speakers(corpus)
    yield from (f"{finding.kind}: {finding.message}" for finding in result.findings)
    if not result.findings:
        yield "No problem found."


def _classes(corpus: "Description") -> Any:
    peak = max((max(own) for own in corpus.length_densities.values()), default=0) or 1

    def row(label: str) -> list[Any]:
        counts = [f"{sum(own.values())} ({len(own)})" for own in corpus.counts[label].values()]
        density = corpus.length_densities.get(label, [])[::2]
        return [label, *counts, "".join(BARS[round(8 * at / peak)] for at in density)]

    lengths = f"lengths, 0 to {corpus.length_grid[-1]:.1f} s" if corpus.length_grid else ""
    return table(["class", "train (speakers)", "dev", "test", lengths], map(row, corpus.classes))


def _speakers(corpus: "Description") -> Any:
    def rows() -> Iterator[list[Any]]:
        for part in corpus.splits:
            counts = [corpus.counts[label][part] for label in corpus.classes]
            for speaker in sorted({name for own in counts for name in own}):
                yield [part, speaker, *(own.get(speaker, 0) for own in counts)]

    return table(["part", "speaker", *corpus.classes], rows())


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
