"""Writes docs/reference.md from the docstrings of the public names: `python docs/reference.py`."""

import ast
import inspect
import pkgutil
import re
import textwrap
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import eartune

PAGE = Path(__file__).with_suffix(".md")
# These are the classes from which users build their own feature sets and model families.
BASES = [
    "eartune.features.extractor.Extractor",
    "eartune.features.parameters.Parameter",
    "eartune.features.parameters.Range",
    "eartune.models.family.Family",
    "eartune.models.networks.family.NetworkFamily",
]
# Users get these from the public functions, and never import them.
RESULTS = [
    "eartune.data_io.alignment.transcripts.Alignment",
    "eartune.data_io.formats.importer.Imported",
    "eartune.features.cache.CachedSet",
    "eartune.models.evaluation.comparison.Comparison",
    "eartune.models.explanation.results.Factor",
    "eartune.models.explanation.results.Stretch",
    "eartune.search.commands.check.Checked",
    "eartune.search.commands.report.Report",
    "eartune.search.commands.rerun.Rerun",
    "eartune.search.deployment.live.Stream",
    "eartune.search.engine.trial_store.Trial",
    "eartune.search.registry.model_version.Version",
]
# Only Eartune's other modules call these methods.
INTERNAL = {
    "Study": ("ensemble_size", "relative_to", "kept_in"),
    "Extractor": ("as_stored", "missing_modules", "require_modules"),
    "NetworkFamily": ("fit", "predictor", "warm_up", "restore", "forward", "layout", "needs_keras"),
}
INTRODUCTION = """\
# Python reference

This page is generated from the docstrings by `python docs/reference.py`.
The tests run its examples, except for the slow ones marked `+SKIP`, in a folder that holds these:

- `voices/manifest.csv` lists a synthetic corpus of 6 speakers with 10 clips each, labelled `human`
  or `machine`. One of the clips is `voices/audio/s01_001.wav`.
- `svm.yaml` is a study of that corpus with three trials, and it has been run.
- The registered model `voices.addressee` has version 1, an SVM, and version 2, an LSTM.
- `call/` has a synthetic call's `recordings.csv`, and one word of its transcript in `turns.csv`.

The examples leave out imports such as `from eartune import evaluate`.
Bad input raises `InputError`. `home` is the folder of runs and models, which is by default
`EARTUNE_HOME` or `./mlruns`.
"""


def sections():
    """Each heading of the page, with the functions or classes under it by their names."""
    public = {name: getattr(eartune, name) for name in dir(eartune)}
    classes = {name: item for name, item in public.items() if inspect.isclass(item)}
    results = {path.rpartition(".")[2]: pkgutil.resolve_name(path) for path in RESULTS}
    return {
        "Functions": {name: item for name, item in public.items() if name not in classes},
        "Classes": classes | results,
        "Classes for your own features and models": {
            path: pkgutil.resolve_name(path) for path in BASES
        },
    }


def methods(cls):
    """The public methods and properties that a class has from Eartune, in the source's order."""
    found = {}
    for ancestor in _ancestors(cls):
        for name, member in vars(ancestor).items():
            is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
            is_internal = name.startswith(("_", "model_")) or name in INTERNAL.get(cls.__name__, ())
            if is_code and not is_internal:
                found[name] = getattr(cls, name)
    return found


def attributes(cls):
    """Each public attribute of a class with its docstring, which only the source keeps."""
    found = {}
    for ancestor in _ancestors(cls):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(ancestor))).body
        for statement, following in pairwise([*definition.body, None]):
            if isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_"):
                text = following.value.value if isinstance(following, ast.Expr) else ""
                found[statement.target.id] = text or found.get(statement.target.id, "")
    return found


def _ancestors(cls):
    """The class and those of its bases that have no entry of their own, the base first."""
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("eartune.")]
    unlisted = [base for base in bases if f"{base.__module__}.{base.__name__}" not in BASES]
    return [*reversed(unlisted), cls]


def _call(name, function):
    """The signature with its defaults. The types would say less than the docstring does."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"\w+Path\(('.*?')\)", r"\1", f"{name}{inspect.Signature(parameters)}")


def _markdown(item):
    """A docstring in Google's style as Markdown."""
    paragraphs = []
    for paragraph in (inspect.getdoc(item) or "").split("\n\n"):
        heading, _, body = paragraph.partition(":\n")
        if paragraph.startswith(">>>"):
            paragraph = f"```pycon\n{paragraph}\n```"
        elif heading in ("Args", "Raises"):
            entries = re.sub(r"(?m)^([\w*]+):", r"- `\1`:", textwrap.dedent(body))
            paragraph = entries if heading == "Args" else f"**Raises**\n\n{entries}"
        elif heading in ("Returns", "Yields"):
            paragraph = f"**{heading}:** {textwrap.dedent(body)}"
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def _entry(name, item):
    yield f"### `{name}`"
    if not inspect.isclass(item):
        yield from (f"```python\n{_call(name, item)}\n```", _markdown(item))
        return
    yield _markdown(item)
    described = attributes(item)
    functions = {key: member for key, member in methods(item).items() if callable(member)}
    for key, member in methods(item).items():
        if key not in functions:
            described[key] = inspect.getdoc(member) or ""
    rows = [f"| `{key}` | {_cell(text)} |" for key, text in described.items() if text]
    if rows:
        yield "\n".join(["| attribute | meaning |", "|---|---|", *rows])
    if others := [f"`{key}`" for key, text in described.items() if not text]:
        yield f"{'Other attributes' if rows else 'Attributes'}: {', '.join(others)}."
    for key, function in functions.items():
        yield from (f"#### `{_call(f'{item.__name__}.{key}', function)}`", _markdown(function))


def page():
    """The text of the reference."""
    # Otherwise ruff would reformat the examples, and the page would differ from the docstrings.
    parts = [INTRODUCTION.strip(), "<!-- fmt:off -->"]
    for heading, items in sections().items():
        parts.append(f"## {heading}")
        for name, item in items.items():
            parts += _entry(name, item)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
