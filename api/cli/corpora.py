"""The commands that start a study and look its corpora over."""

from collections.abc import Iterator
from dataclasses import asdict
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
from eartune.data_io.errors import some

if TYPE_CHECKING:
    from eartune.data_io.checks.description import Description
    from eartune.search.commands.check import Checked
    from eartune.search.commands.init import Draft

SPEAKERS_SHOWN = 30
NAMES_SHOWN = 12
BARS = " ▁▂▃▄▅▆▇█"


def init(
    source: Annotated[Path, typer.Argument(metavar="MANIFEST", help="A manifest, or a folder.")],
    task: Annotated[str, typer.Option(help="What the labels are, such as emotion.")] = "label",
    corpus: Annotated[str | None, typer.Option(help="The corpus's name.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("study.yaml"),
    embeddings: Annotated[
        bool, typer.Option(help="Use Whisper, if its extra is installed.")
    ] = True,
    pattern: Annotated[
        str | None, typer.Option(help="Columns from file names: '{speaker}_{label}_*'.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="The column to use as the label.")] = None,
    speaker: Annotated[str | None, typer.Option(help="The column to use as the speaker.")] = None,
    file: Annotated[
        str | None, typer.Option(help="File names from columns: 'dia{Dialogue_ID}'.")
    ] = None,
    audio: Annotated[Path | None, typer.Option(help="The folder that has the audio.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace what an earlier init wrote.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a study file that is ready to run, and show what was understood."""
    from eartune.search.commands.init import Layout, draft_study

    draft = draft_study(
        source,
        task=task,
        corpus=corpus,
        output=output,
        embeddings=embeddings,
        layout=Layout(pattern, label, speaker, file, audio),
        overwrite=force,
    )
    next_step = f"Wrote {output}. Next: {next_command(None, 'search', output)}"
    finish(asdict(draft), as_json, *_understood(draft), next_step)


def check(study: StudyArgument, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Describe the corpora and find what would spoil the results."""
    checked = eartune.check(study, home=home)
    finish(checked.to_dict(), as_json, *_described(checked))


def _understood(draft: "Draft") -> Iterator[str]:
    classes = [f"{name[:40]} ({count})" for name, count in draft.classes.items()]
    speakers = "unknown"
    if draft.speakers:
        speakers = f"{len(draft.speakers)}: {some(draft.speakers, NAMES_SHOWN)}"
    yield f"{draft.corpus}: {draft.examples} examples"
    yield f"  classes   {len(classes)}: {some(classes, NAMES_SHOWN)}"
    yield f"  speakers  {speakers}"
    yield f"  parts     {_parts(draft)}"
    yield from (f"Note: {note}" for note in draft.notes)


def _parts(draft: "Draft") -> str:
    if not draft.parts:
        unit = "speaker" if draft.speakers else "example"
        return f"none are given, so dev and test will be drawn by {unit}"
    facts = [", ".join(f"{part} ({count})" for part, count in draft.parts.items())]
    if "dev" not in draft.parts:
        facts.append("dev will be drawn from train")
    if "test" not in draft.parts:
        facts.append("there is no test part" if "train" in draft.parts else "test will be drawn")
    return "; ".join(facts)


def _described(checked: "Checked") -> Iterator[Any]:
    for name, corpus in checked.corpora.items():
        facts = [f"{corpus.examples} examples"]
        facts.append(f"{corpus.speakers} {corpus.unit}s" if corpus.speakers else "speakers unknown")
        if corpus.seconds:
            facts.append(f"{corpus.seconds / 3600:.2f} h")
        yield f"{name}: {', '.join(facts)}"
        yield _class_table(corpus)
        if 0 < corpus.speakers <= SPEAKERS_SHOWN:
            yield _speaker_table(corpus)
    yield from (f"{finding.kind}: {finding.message}" for finding in checked.findings)
    if not checked.findings:
        yield "No problem found."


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
    return table(["class", train, "dev", "test", lengths], map(row, corpus.classes))


def _speaker_table(corpus: "Description") -> Any:
    rows = []
    for part in corpus.splits:
        by_class = [corpus.counts[label][part] for label in corpus.classes]
        for speaker in sorted(set[str]().union(*by_class)):
            rows.append([part, speaker, *(counts.get(speaker, 0) for counts in by_class)])
    return table(["part", corpus.unit, *corpus.classes], rows)
