"""The manual is complete, its links lead somewhere, and its examples work."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import mlflow
import pytest
import typer
import yaml
from manual_pages import (
    PAGES,
    ROOT,
    anchors,
    blocks,
    code_spans,
    eartune_arguments,
    name_of,
    prose,
    read,
    shell_lines,
)
from manual_project import PREPARATIONS, add_common_files, examples, run_page, write_emodb

import eartune
from eartune.cli import app
from eartune.data_io.corpora.sources import CorpusSource
from eartune.features.preprocessing import preprocessing_parameters
from eartune.features.sets import EXTRACTORS, WITHOUT_AUDIO, extractor_class
from eartune.models.family import FAMILIES, find_family
from eartune.search.executors import local
from eartune.search.study.augmentation import Augment
from eartune.search.study.frontend import frontend_of
from eartune.search.study.limits import Limits
from eartune.search.study.settings import read_study
from eartune.search.study.space_reading import space_of

COMMANDS = typer.main.get_command(app).commands
TUTORIAL = ROOT / "docs/tutorial.md"
# The reference is generated, and test_docstrings.py runs its examples.
WRITTEN_PAGES = [page for page in PAGES if page.name != "reference.md"]


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=name_of)


def test_the_manual_names_every_key_family_parameter_and_feature_set():
    sets = [*EXTRACTORS, *WITHOUT_AUDIO]
    names = {*FAMILIES, *sets, *preprocessing_parameters(["compare", *sets])}
    extractors = map(extractor_class, EXTRACTORS)
    for settings in (eartune.Study, CorpusSource, Augment, Limits, *extractors):
        names.update(settings.model_fields)
    for family in FAMILIES:
        names.update(find_family(family).parameters)
    pages = [page for page in WRITTEN_PAGES if page.parent.name == "docs"]
    named = {span.partition(":")[0] for page in pages for span in code_spans(page)}
    assert sorted(names - named) == []


def test_the_page_of_commands_lists_each_with_its_python_name():
    table, *_ = read(ROOT / "docs/commands.md").split("\n## ")
    rows = re.findall(r"(?m)^\| `(\w+)[^`]*` \| `(\w+)", table)
    assert [command for command, _ in rows] == list(COMMANDS)
    assert {function for _, function in rows} <= set(dir(eartune))


def test_the_readme_lists_every_page():
    _, table = read(ROOT / "README.md").split("## Manual")
    listed = set(re.findall(r"docs/[\w-]+\.md", table))
    assert listed == {name_of(page) for page in ROOT.glob("docs/*.md")}


def test_ci_runs_the_readmes_test_command():
    lines = [line for block in blocks(ROOT / "README.md", "sh") for line in shell_lines(block.text)]
    (command,) = (line for line in lines if "pytest" in line)
    assert command in read(ROOT / ".ci/run").splitlines()


@for_each(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@for_each(WRITTEN_PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "api|benchmarks|data_io|docs|examples|features|models|search|tests"
    for file in re.findall(rf"(?<![\w/])(?:{folders})/[\w/-]+\.(?:py|conf|yaml)\b", read(page)):
        assert (ROOT / file).exists(), file


@for_each(WRITTEN_PAGES)
def test_every_block_has_a_language_so_that_no_example_goes_unchecked(page):
    known = {"sh", "python", "yaml", "csv", "json", "latex", "text"}
    assert {block.language for block in blocks(page)} <= known


def problems_of(fragment, folder):
    """What the study's reader finds in a fragment, once it has a task and a corpus."""
    keys = yaml.safe_load(fragment)
    required = {"task": "emotion", "corpora": {"emodb": {"manifest": "emodb.csv"}}}
    missing = {key: value for key, value in required.items() if key not in keys}
    if "space" in keys and "model" not in keys:
        missing["model"] = "auto"
    path = folder / "study.yaml"
    path.write_text(fragment + (yaml.safe_dump(missing) if missing else ""), encoding="utf-8")
    study, problems = read_study(path)
    frontend_of(study, space_of(study, None, problems), [], problems)
    return problems


@for_each([page for page in WRITTEN_PAGES if blocks(page, "yaml")])
def test_the_studies_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/own")
    for block in blocks(page, "yaml"):
        assert problems_of(block.text, tmp_path) == [], block.text


@pytest.mark.parametrize(
    "fragment", ["trails: 3\n", "space: {widht: 8}\n", "extractors: {compare: {rate: 8000}}\n"]
)
def test_a_faulty_study_would_be_noticed(fragment, tmp_path):
    assert problems_of(fragment, tmp_path)


@for_each(WRITTEN_PAGES)
def test_the_command_lines_parse(page):
    for block in blocks(page, "sh"):
        for arguments in filter(None, map(eartune_arguments, shell_lines(block.text))):
            COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])


@for_each(WRITTEN_PAGES)
def test_the_commands_and_options_in_the_prose_exist(page):
    """The prose leaves arguments out, so only the names can be checked."""
    for span in code_spans(page):
        name, *words = span.removeprefix("eartune ").split(" ")
        if name in COMMANDS:
            parameters = COMMANDS[name].params
            known = {option for each in parameters for option in each.opts + each.secondary_opts}
            assert {word for word in words if word.startswith("--")} <= known, span
        else:
            assert not span.startswith("eartune ") or name == "COMMAND", span


@contextmanager
def working_in(folder):
    """Work as a user would in this folder, which also holds the home and the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("EARTUNE_HOME")
        patch.setenv("EARTUNE_CACHE", str(folder / "cache"))
        # Starting worker processes for each command would take most of these tests' time.
        patch.setattr(local, "LocalPool", lambda size: ThreadPoolExecutor(1))
        try:
            yield
        finally:
            mlflow.set_tracking_uri(None)  # An example sets it for the whole process.


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The folder in which the tutorial has been followed, on synthetic audio."""
    folder = tmp_path_factory.mktemp("tutorial")
    with working_in(folder):
        write_emodb(folder / "emodb")
        run_page(TUTORIAL, {})
        add_common_files()
    return folder


def test_the_tutorial_does_what_it_says(project):
    versions = eartune.list_models(home=project / "mlruns")
    assert [(version.name, version.tags["study"]) for version in versions] == [
        ("emodb.emotion", "study"),
        ("emodb.emotion", "dnn"),
    ]
    assert (project / "emotion.onnx").exists()
    written = read(project / "study.yaml")
    for line in re.findall(r"(?m)^\| `([^`]+)`", read(TUTORIAL)):
        assert f"\n{line}" in written


@for_each([page for page in WRITTEN_PAGES if page != TUTORIAL and examples(page)])
def test_the_examples_run(page, project, tmp_path):
    with working_in(shutil.copytree(project, tmp_path / "project")):
        prepare = PREPARATIONS.get(page.name, dict)
        run_page(page, prepare() or {})
