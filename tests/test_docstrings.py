import doctest
import importlib
import pkgutil


def test_the_examples_in_docstrings_hold():
    packages = [f"eartune.{name}" for name in ("data_io", "features", "models", "search", "cli")]
    results = [
        doctest.testmod(importlib.import_module(module.name))
        for name in packages
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}.")
    ]
    assert sum(own.attempted for own in results) > 5
    assert not any(own.failed for own in results)
