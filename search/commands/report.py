"""A study's report: one page, its tables and figures as files, and a copy on its MLflow run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import optuna

from eartune.data_io.errors import InputError
from eartune.models.evaluation.results import Evaluation
from eartune.search.commands.evaluate import dev_evaluation, evaluate
from eartune.search.commands.trials import name_and_storage
from eartune.search.deployment.model import Model, load_model
from eartune.search.engine.trial_store import find_study, finished_trials, ranked
from eartune.search.messages.failures import explained
from eartune.search.registry.versions import Registry
from eartune.search.report.methods import METRICS, counted, method_blocks
from eartune.search.report.page import Block, Facts, Note, Page, Section, is_page
from eartune.search.report.predictions import Groups, prediction_blocks
from eartune.search.report.trials import search_sections
from eartune.search.storage.home import Home, file_name
from eartune.search.study.plan import digest
from eartune.search.study.settings import Study
from eartune.search.tracking.client import open_client


@dataclass(frozen=True)
class Report:
    path: Path
    files: list[Path]
    """Each table as CSV and LaTeX, and each figure as PNG and PDF."""
    run_id: str | None
    """The study's MLflow run, to which the page is attached; None if that has been deleted."""


@explained()
def report(
    study: Study | str | Path | None = None,
    *,
    by: str | Sequence[str] = (),
    test: bool = False,
    audio: bool = True,
    output: str | Path | None = None,
    home: str | Path | None = None,
) -> Report:
    """Report on a study, given as itself, its file or its name, or on the newest one.

    Results are also given `by` each of these manifest columns, and for the test part if `test`.
    """
    place = Home.at(home)
    name, storage = name_and_storage(study)
    stored = find_study(name, place, storage)
    attached = "report-test.html" if test else "report.html"
    folder = place.path / "reports" / file_name(stored.study_name)
    path = Path(output or folder).expanduser().absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        if path.is_file():
            raise InputError(f"{path} is a file: name an .html file or a folder")
        path /= attached
    if path.exists() and not is_page(path):
        raise InputError(f"{path} exists and is not a report: name another output")
    columns = [by] if isinstance(by, str) else by
    page = study_page(stored, place, by=columns, test=test, audio=audio)
    page.write(path)
    files = page.export(path.with_name(f"{path.stem}-files"))
    return Report(path, files, _attach(stored, place, attached, path.read_text("utf-8")))


def _attach(study: optuna.Study, home: Home, name: str, html: str) -> str | None:
    client, key = open_client(home), digest([study.user_attrs["eartune"]["id"]])
    experiments = [own.experiment_id for own in client.search_experiments()]
    if not (runs := client.search_runs(experiments, f"tags.key = '{key}'")):
        return None
    client.log_text(runs[0].info.run_id, html, name)
    return runs[0].info.run_id


def study_page(
    study: optuna.Study,
    home: Home,
    *,
    by: Sequence[str] = (),
    test: bool = False,
    audio: bool = True,
) -> Page:
    if not (trials := finished_trials(study)):
        raise InputError(f"the study {study.study_name} has no finished trial yet")
    stored = study.user_attrs["eartune"]
    settings, models = stored["settings"], _models(study, home)
    metric, task = METRICS[settings["metric"]], settings["task"]
    results = {("dev", corpus): dev_evaluation(model) for corpus, model in models.items()}
    _check_columns(list(results.values()), by)
    if test:
        tested = {name: own for name, own in models.items() if own.classifier.record.test_examples}
        if not tested:
            raise InputError(f"{study.study_name} has no registered model with a test part")
        results |= {("test", corpus): evaluate(model) for corpus, model in tested.items()}

    summary: list[Block] = []
    for corpus, model in models.items():
        record = model.classifier.record
        facts = {"Model": model.reference, "Trial": f"{record.trial} ({record.params['model']})"}
        facts[f"Dev {metric}"] = f"{model.dev:.3f}"
        if held_out := results.get(("test", corpus)):
            facts[f"Test {metric}"] = f"{getattr(held_out, settings['metric']):.3f}"
        summary.append(Facts(facts))
    if not models:
        summary.append(Note("The study has registered no model, so only its search is shown."))
    elif len(models) == 1 and record.trial != (best := ranked(trials)[0].number):
        summary.append(Note(f"Trial {best} now ranks first, but is not the registered model."))
    if models:
        summary.append(
            f"The search chose by the dev score, the best of {counted(len(trials), 'trial')}, so"
            " that score is optimistic. "
            + ("Cite the test score." if test else "Add --test for the score to cite.")
        )

    sections = [Section("Summary", summary), *search_sections(study, trials, metric)]
    several = len(settings["data"]) > 1
    for (part, corpus), result in results.items():
        title = f"{part.title()} results{f': {corpus}' * several}"
        stem = f"{part}-{file_name(corpus)}" if several else part
        blocks = prediction_blocks(result, part, stem, _groups(result, by), audio=audio)
        sections.append(Section(title, blocks))
    sections.append(Section("Methods", method_blocks(stored, trials, models, test=test)))
    subtitle = f"{task} on {', '.join(settings['data'])}: {counted(len(trials), 'trial')}"
    return Page(study.study_name, sections, f"{subtitle} of {', '.join(settings['model'])}")


def _models(study: optuna.Study, home: Home) -> dict[str, Model]:
    """For each corpus, the version that this study registered last, champion or not."""
    stored, registry, models = study.user_attrs["eartune"], Registry(home), {}
    names = registry.names()
    for corpus in stored["settings"]["data"]:
        name = f"{corpus}.{stored['settings']['task']}"
        versions = registry.versions(name) if name in names else []
        if own := [at for at in versions if at.tags["checkpoint"].startswith(f"{stored['id']}/")]:
            models[corpus] = load_model(f"{name}/{own[-1].version}", home=home.path)
    return models


def _check_columns(results: Sequence[Evaluation], columns: Sequence[str]) -> None:
    """One corpus that has a column is enough."""
    for column in columns:
        errors = []
        for result in results:
            try:
                result.by(column)
            except InputError as error:
                errors.append(str(error))
        if errors and len(errors) == len(results):
            raise InputError("\n".join(errors))


def _groups(result: Evaluation, columns: Sequence[str]) -> Mapping[str, Groups]:
    own = [result.corpus.unit] if result.speakers else []
    groups = {}
    for column in dict.fromkeys(name.strip().casefold() for name in [*own, *columns]):
        with suppress(InputError):  # another corpus has it
            groups[column] = result.by(column)
    return groups
