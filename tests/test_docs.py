import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import soundfile

import eartune
from eartune.cli import COMMANDS
from eartune.features.preprocessing import preprocessing_parameters
from eartune.features.sets import EXTRACTORS, WITHOUT_AUDIO
from eartune.models.family import FAMILIES, find_family

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_tutorial_runs(shared, cli, tmp_path, monkeypatch):
    corpus, page = shared / "data/emodb", "docs/tutorial.md"
    (tmp_path / "emodb").mkdir()
    for file in pd.read_csv(corpus / "manifest.csv").groupby(["speaker", "label"]).head(1).file:
        soundfile.write(
            tmp_path / "emodb" / f"{Path(file).stem}.wav", *soundfile.read(corpus / file)
        )
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EARTUNE_HOME")
    Path("dnn.yaml").write_text(blocks(page, "yaml")[0])
    for line in "".join(blocks(page, "sh")).splitlines():
        status, _, errors = cli(*shlex.split(line)[1:])
        assert status == 0, (line, errors)
    exec(blocks(page, "python")[0], {})
    assert [own.tags["model"] for own in eartune.list_models()] == ["svm", "dnn"]


def test_the_reference_names_every_key_parameter_set_and_command():
    sets = [*EXTRACTORS, *WITHOUT_AUDIO]
    names = {
        *eartune.Study.model_fields,
        *FAMILIES,
        *sets,
        *preprocessing_parameters(["compare", *sets]),
    }
    names.update(name for model in FAMILIES for name in find_family(model).parameters)
    assert names - set(re.findall(r"`([\w-]+)`", (ROOT / "docs/studies.md").read_text())) == set()
    listed = re.findall(r"(?m)^\| `(\w+)", (ROOT / "docs/commands.md").read_text())
    assert listed == [command.__name__.rstrip("_") for command in COMMANDS]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def test_ci_runs_the_readmes_test_command():
    (command,) = (own for own in "".join(blocks("README.md", "sh")).splitlines() if "pytest" in own)
    assert command in (ROOT / ".ci/run").read_text().splitlines()
