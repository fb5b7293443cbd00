"""The docstrings: their examples hold, the public ones are complete, and the reference has them."""

import doctest
import importlib
import importlib.util
import inspect
import pkgutil
import re
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import eartune

TESTS = Path(__file__).parent
PACKAGES = ["data_io", "features", "models", "search", "cli"]
reference = SimpleNamespace(**runpy.run_path(str(TESTS.parent / "docs" / "reference.py")))


@pytest.fixture
def project(tmp_path, monkeypatch, manifest, home):
    """The folder in which the examples start, as the top of the reference describes it."""
    shutil.copytree(manifest.parent, tmp_path / "voices")
    corpora = {"voices": {"manifest": "voices/manifest.csv"}}
    study = {"name": "svm", "task": "addressee", "corpora": corpora, "trials": 3, "folds": 1}
    (tmp_path / "svm.yaml").write_text(yaml.safe_dump(study))
    call = tmp_path / "call"
    call.mkdir()
    shutil.copy(TESTS / "data_io" / "alignment" / "synthetic_call" / "caller.flac", call)
    (call / "recordings.csv").write_text("dialogue,speaker,file\n1,caller,caller.flac\n")
    (call / "turns.csv").write_text("dialogue,speaker,start,end,text\n1,caller,0.3,1.3,hello\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EARTUNE_HOME", str(home))


def modules_of(package):
    name = f"eartune.{package}"
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        # These two need extras that have no wheels for some of the supported systems.
        if module.name == "eartune.features.voice.praat" and not is_installed("parselmouth"):
            continue
        if module.name == "eartune.search.commands.align" and not is_installed("pocketsphinx"):
            continue
        yield importlib.import_module(module.name)


def is_installed(library):
    return importlib.util.find_spec(library) is not None


@pytest.mark.usefixtures("project")
def test_the_examples_hold():
    public = {name: getattr(eartune, name) for name in dir(eartune)}
    results = [
        doctest.testmod(module, globs=public | vars(module))
        for package in PACKAGES
        for module in modules_of(package)
    ]
    assert sum(result.attempted for result in results) > len(public)
    assert sum(result.failed for result in results) == 0


def unnamed_arguments(function):
    """The arguments that the docstring neither lists under `Args` nor mentions in backticks."""
    text = inspect.getdoc(function) or ""
    names = inspect.signature(function).parameters.keys() - {"self"}
    return sorted(name for name in names if not re.search(rf"(?m)`{name}`|^ +\**{name}:", text))


def has_example(item):
    examples = doctest.DocTestParser().get_examples(item.__doc__ or "")
    return any(doctest.SKIP not in example.options for example in examples)


def test_every_public_function_says_what_it_takes_and_returns_with_an_example():
    lacking = []
    for name, function in reference.sections()["Functions"].items():
        lacking += [f"{name}: the argument {argument}" for argument in unnamed_arguments(function)]
        if not re.search(r"(?m)^(Returns|Yields):", inspect.getdoc(function)):
            lacking.append(f"{name}: what it returns")
        if not has_example(function):
            lacking.append(f"{name}: an example")
    assert not lacking, "\n".join(lacking)


def test_every_public_class_has_an_example_and_explains_its_methods():
    public = [getattr(eartune, name) for name in dir(eartune)]
    classes = [*filter(inspect.isclass, public), *map(pkgutil.resolve_name, reference.BASES)]
    lacking = []
    for cls in classes:
        if not has_example(cls):
            lacking.append(f"{cls.__name__}: an example")
        for name, method in reference.methods(cls).items():
            if not inspect.getdoc(method):
                lacking.append(f"{cls.__name__}.{name}: a docstring")
            elif callable(method):
                arguments = unnamed_arguments(method)
                lacking += [f"{cls.__name__}.{name}: the argument {each}" for each in arguments]
    assert not lacking, "\n".join(lacking)


def test_the_reference_is_up_to_date():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, "a docstring has changed: run `python docs/reference.py`"
