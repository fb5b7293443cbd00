"""A study's report: one page, its tables and figures as files, and a copy on its MLflow run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import optuna

from eartune.data_io.errors import InputError
from eartune.models.evaluation.results import Evaluation
from eartune.models.storage import DamagedModel
from eartune.models.tasks.classification import Classification
from eartune.models.tasks.kinds import TASKS
from eartune.models.tasks.multilabel import Multilabel
from eartune.search.commands.trials import name_and_storage
from eartune.search.deployment.model import Model, load_model
from eartune.search.engine.trial_store import Trial, find_study, finished_trials, ranked
from eartune.search.evaluation.audit import log_use, uses_of
from eartune.search.evaluation.parts import held_out_part
from eartune.search.evaluation.scoring import dev_evaluation, evaluation
from eartune.search.evaluation.studies import study_version
from eartune.search.messages.failures import explained
from eartune.search.registry.uses import TEST_PART
from eartune.search.registry.versions import Registry
from eartune.search.report.conditions import conditions_table, uses_table
from eartune.search.report.costs import cost_blocks
from eartune.search.report.methods import Selected, kind_of_study, methods, trial_settings
from eartune.search.report.page import Block, Facts, Note, Page, Section, is_page
from eartune.search.report.predictions import Groups, prediction_blocks
from eartune.search.report.prose import counted, score_text
from eartune.search.report.settings import settings_tables
from eartune.search.report.trials import search_sections
from eartune.search.storage.home import Home, file_name
from eartune.search.study.limits import Limits
from eartune.search.study.plan import digest
from eartune.search.study.settings import Study
from eartune.search.tracking.client import open_client

Results = dict[tuple[str, str], Evaluation]
"""By part, which is dev or test, and corpus."""


@dataclass(frozen=True)
class Report:
    """What `eartune.report` wrote."""

    path: Path
    """The HTML page."""
    files: list[Path]
    """Each table as CSV and LaTeX, each figure as PNG and PDF, and the methods with BibTeX."""
    run_id: str | None
    """The study's MLflow run, to which the page is attached. It is None if that run has been
    deleted, or if the home is read-only."""


@explained()
def report(
    study: Study | str | Path | None = None,
    *,
    by: str | Sequence[str] = (),
    test: bool = False,
    conditions: bool = False,
    audio: bool = True,
    output: str | Path | None = None,
    home: str | Path | None = None,
) -> Report:
    """Write a study's report as one HTML page, with its tables and figures as files for a paper.

    Args:
        study: The study itself, its file or its name. By default it is the newest study.
        by: Columns of the manifest, by whose values the results are also given.
        test: Whether to score the test part too.
        conditions: Whether to score it under the conditions of `evaluate` as well. Without
            this, the page has the table that `evaluate` last logged for the model, if any.
        audio: Whether the page may hold the audio of the worst errors.
        output: An `.html` file or a folder. By default the page goes to `reports/` in the home.
        home: The folder that holds the study.

    Returns:
        The paths of the page and of its files.

    >>> report("svm", output="svm.html").path.name
    'svm.html'
    """
    place = Home.at(home)
    name, storage = name_and_storage(study)
    stored = find_study(name, place, storage)
    if output is None:
        if not place.is_writable:
            raise InputError(f"{place.path} is read-only: name a folder with --output")
        output = place.path / "reports" / file_name(stored.study_name)
    test = test or conditions
    page_name = "report-test.html" if test else "report.html"
    path = _page_path(Path(output), page_name)
    columns = [by] if isinstance(by, str) else by
    page = study_page(stored, place, by=columns, test=test, conditions=conditions, audio=audio)
    page.write(path)
    files = page.export(path.with_name(f"{path.stem}-files"))
    run_id = _attach(stored, place, page_name, path) if place.is_writable else None
    return Report(path, files, run_id)


def _page_path(output: Path, page_name: str) -> Path:
    path = output.expanduser().absolute()
    if path.suffix.lower() not in (".html", ".htm"):
        if path.is_file():
            raise InputError(f"{path} is a file: name an .html file or a folder")
        path /= page_name
    if path.exists() and not is_page(path):
        raise InputError(f"{path} exists and is not a report: name another output")
    return path


def _attach(study: optuna.Study, home: Home, name: str, page: Path) -> str | None:
    client = open_client(home)
    key = digest([study.user_attrs["eartune"]["id"]])
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.key = '{key}'")
    if not runs:
        return None
    client.log_text(runs[0].info.run_id, page.read_text("utf-8"), name)
    return runs[0].info.run_id


def study_page(
    study: optuna.Study,
    home: Home,
    *,
    by: Sequence[str] = (),
    test: bool = False,
    conditions: bool = False,
    audio: bool = True,
) -> Page:
    """The report, before it is written. The options are those of `report`."""
    trials = finished_trials(study)
    if not trials:
        raise InputError(f"the study {study.study_name} has no finished trial yet")
    stored = study.user_attrs["eartune"]
    settings = stored["settings"]
    models, damages = _registered_models(study, home)
    results = {("dev", corpus): dev_evaluation(model) for corpus, model in models.items()}
    _check_columns(list(results.values()), by)
    if test:
        results |= _test_results(study.study_name, models, damages, conditions)

    summary = [*_summary(models, results, trials), *map(Note, damages)]
    metric = TASKS[kind_of_study(stored)].metrics[settings["metric"]].title
    sections = [Section("Summary", summary), *search_sections(study, trials, metric)]
    limits = Limits.model_validate(stored["study"].get("limits") or {})
    has_audio = not all(corpus.get("table") for corpus in stored["study"]["corpora"].values())
    sections.append(Section("Cost", cost_blocks(trials, metric, limits, has_audio=has_audio)))
    for (part, corpus), result in results.items():
        title = f"{part.title()} results"
        stem = part
        if len(settings["data"]) > 1:
            title += f": {corpus}"
            stem += f"-{file_name(corpus)}"
        blocks = prediction_blocks(result, part, stem, _groups(result, by), audio=audio)
        sections.append(Section(title, blocks))
    sections.append(Section("Uses of test data", _uses(models, results, metric)))

    selected = [
        Selected(model.classifier, results.get(("test", corpus)))
        for corpus, model in models.items()
    ]
    tables = settings_tables(stored, [model.classifier for model in selected])
    sections.append(Section("Methods", [methods(stored, trials, selected), *tables]))
    subtitle = (
        f"{settings['task']} on {', '.join(settings['data'])}: {counted(len(trials), 'trial')} of "
        f"{', '.join(dict.fromkeys(trial.params['model'] for trial in trials))}"
    )
    return Page(study.study_name, sections, subtitle)


def _registered_models(study: optuna.Study, home: Home) -> tuple[dict[str, Model], list[str]]:
    """For each corpus, the version that this study registered last, champion or not.

    The second result says why any of them could not be loaded.
    """
    stored = study.user_attrs["eartune"]
    registry = Registry(home)
    models = {}
    damages = []
    for corpus in stored["settings"]["data"]:
        try:
            if version := study_version(study, corpus, registry):
                models[corpus] = load_model(version.reference, home=home.path)
        except DamagedModel as error:
            damages.append(str(error))
    return models, damages


def _test_results(
    study_name: str, models: Mapping[str, Model], damages: Sequence[str], conditions: bool
) -> Results:
    results = {}
    for corpus, model in models.items():
        if model.classifier.record.test_examples:
            result = evaluation(model, held_out_part(model), conditions=conditions)
            log_use(model, result, "report")
            results["test", corpus] = result
    if not results:
        problem = f"{study_name} has no registered model with a test part"
        raise InputError("\n".join([problem, *damages]))
    return results


def _uses(models: Mapping[str, Model], results: Results, metric: str) -> list[Block]:
    """For each model, its latest scores under the conditions, and its log."""
    blocks: list[Block] = []
    for corpus, model in models.items():
        suffix = f"-{file_name(corpus)}" if len(models) > 1 else ""
        uses = uses_of(model)
        tables = [(use.conditions, use.data) for use in uses if use.conditions]
        # A read-only home has no log, so the results of this call come last.
        if (test := results.get(("test", corpus))) and test.conditions:
            tables.append((test.condition_rows(), TEST_PART))
        for rows, data in tables[-1:]:
            origin = f"the test part of {corpus}" if data == TEST_PART else f"“{data}”"
            key = model.classifier.record.metric
            name = f"conditions{suffix}"
            blocks.append(conditions_table(rows, key, metric, name=name, origin=origin))
        if uses:
            blocks.append(uses_table(uses, metric, name=f"uses{suffix}", model=model.reference))
    return blocks


def _summary(
    models: Mapping[str, Model], results: Results, trials: Sequence[Trial]
) -> Iterator[Block]:
    records = [model.classifier.record for model in models.values()]
    for corpus, model in models.items():
        yield _headline(model, results.get(("test", corpus)))
    if not models:
        yield Note("The study has no registered model to show, so only its search is shown.")
    else:
        if any(part == "test" for part, _ in results):
            advice = "Cite the test score."
        elif any(record.test_examples for record in records):
            advice = "Add --test for the score to cite."
        else:
            advice = "The study has no test part, so score the model on other speakers for a paper."
        yield (
            f"The search chose by the dev score, the best of {counted(len(trials), 'trial')}, so "
            f"that score is optimistic. {advice}"
        )
    for best in ranked(list(trials))[:1]:
        # An ensemble that was chosen as a whole need not hold the best single trial.
        if len(records) == 1 and not records[0].partners and records[0].trial != best.number:
            yield Note(f"Trial {best.number} now ranks first, but is not the registered model.")
    for corpus, model in models.items():
        yield from _threshold_notes(model, results["dev", corpus])
    for record in records:
        if record.refit:
            yield Note(
                f"The model for {record.corpus} was trained again on train and dev. Its dev "
                "results are those from before."
            )
        yield from (Note(f"{finding.message}.") for finding in record.findings)


def _threshold_notes(model: Model, dev: Evaluation) -> Iterator[Note]:
    """Why the dev results differ from the dev score, where that is due to thresholds."""
    task = dev.task
    has_threshold = isinstance(task, Classification) and task.threshold is not None
    if (has_threshold or isinstance(task, Multilabel)) and task.metrics[dev.metric].reads_decisions:
        yield Note(
            f"The dev score of {model.reference} is from before its thresholds were chosen. The "
            f"dev results, with {dev.metric_title} {score_text(dev.score)}, use the thresholds "
            "that were then chosen on those same predictions."
        )


def _headline(model: Model, test: Evaluation | None) -> Facts:
    record = model.classifier.record
    metric = model.classifier.task.metrics[record.metric].title
    parts = [f"{number} ({params['model']})" for number, params in trial_settings(record).items()]
    facts = {
        "Model": model.reference,
        "Trials" if record.partners else "Trial": ", ".join(parts),
        f"Dev {metric}": f"{model.dev:.3f}",
    }
    if test:
        facts[f"Test {metric}"] = score_text(test.score)
    return Facts(facts)


def _check_columns(results: Sequence[Evaluation], columns: Sequence[str]) -> None:
    """Refuse a column that none of the corpora has."""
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
    # Where each speaker has one decision, a table by speaker would only list the decisions.
    if result.speakers and result.speakers < result.n:
        columns = [result.corpus.unit, *columns]
    if result.test_parts:
        columns = ["split", *columns]
    groups = {}
    for column in dict.fromkeys(name.strip().casefold() for name in columns):
        with suppress(InputError):  # Only another corpus has this column.
            groups[column] = result.by(column)
    return groups
