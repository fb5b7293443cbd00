import re
from pathlib import Path

import pytest

from eartune.search.commands.experiment import KINDS
from eartune.search.experiments.options import Options, options_of
from eartune.search.study.settings import read_study
from eartune.search.study.space_reading import space_of

FOLDER = Path(__file__).parents[3] / "examples"
EXAMPLES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.yaml"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_only_known_keys_and_values(name):
    study, problems = read_study(FOLDER / name)
    space_of(study, None, problems)
    assert problems == []
    options_of("any", list(Options.model_fields), study.experiment, {})
    kinds = "|".join(re.findall(r"eartune experiment (\S+)", (FOLDER / name).read_text()))
    assert set(kinds.split("|")) <= KINDS.keys()
    assert f"`{name}`" in (FOLDER / "README.md").read_text()


@pytest.mark.parametrize("name", [name for name in EXAMPLES if "/" not in name])
def test_an_open_example_names_files_of_the_open_corpora(name, shared):
    study, _ = read_study(FOLDER / name)
    paths = [path for own in study.corpora.values() for _, path in own if isinstance(path, Path)]
    assert paths
    assert all((shared / path.relative_to(FOLDER / "..")).is_file() for path in paths)
