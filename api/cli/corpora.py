"""The commands that start a study and look its corpora over."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import eartune
from eartune.cli.console import (
    HomeOption,
    JsonOption,
    StudyArgument,
    finish,
    next_command,
    table,
)

if TYPE_CHECKING:
    from eartune.data_io.checks.description import Description
    from eartune.search.commands.check import Checked

SPEAKERS_SHOWN = 30
BARS = " ▁▂▃▄▅▆▇█"


def init(
    source: Annotated[Path, typer.Argument(metavar="MANIFEST", help="A manifest, or a folder.")],
    task: Annotated[str, typer.Option(help="What the labels are, such as emotion.")] = "label",
    corpus: Annotated[str | None, typer.Option(help="The corpus's name.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("study.yaml"),
    embeddings: Annotated[
        bool, typer.Option(help="Use Whisper, if its extra is installed.")
    ] = True,
    as_json: JsonOption = False,
) -> None:
    """Write a study file that is ready to run."""
    path = eartune.init(source, task=task, corpus=corpus, output=output, embeddings=embeddings)
    finish(
        {"study": path}, as_json, f"Wrote {output}. Next: {next_command(None, 'search', output)}"
    )


def check(study: StudyArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Describe the corpora and find what would spoil the results."""
    checked = eartune.check(study, home=home)
    finish(checked.to_dict(), as_json, *_described(checked))


def _described(result: "Checked") -> Iterator[Any]:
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
