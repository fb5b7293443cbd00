"""What the manual and the examples of release 0.1.0 showed is still there, by the same names."""

import dataclasses
import inspect
import pkgutil
import shlex

import pytest
import typer

import eartune
from eartune.cli import app

# Each function's positional arguments in their order, and then its keywords.
FUNCTIONS = {
    "align": ("transcripts recordings output", "model"),
    "cached_sets": ("feature_set", ""),
    "check": ("study", "home"),
    "clear_cache": ("feature_set", ""),
    "compare": ("first second manifest", "home speaker_dependent new_speakers"),
    "demo": ("kind", "folder home"),
    "evaluate": ("model manifest", "home speaker_dependent new_speakers"),
    "extract": ("study", "home workers scheduler"),
    "import_corpus": ("source output", "format pattern tiers audio label speaker keep_unlabelled"),
    "init": ("source", "task corpus output embeddings"),
    "list_models": ("name", "home"),
    "list_trials": ("study", "home"),
    "load_model": ("reference", "home"),
    "promote": ("reference", "alias home"),
    "pull": ("reference folder", "home"),
    "report": ("study", "by test audio output home"),
    "rerun": ("run", "seeds home workers"),
    "run_experiment": ("kind study", "home output workers scheduler trials"),
    "run_study": ("study", "home trials workers scheduler timeout"),
    "serve": ("model", "home host port max_megabytes"),
    "ui": ("", "home port"),
    "Model.predict": ("self audio rate", "words whole output"),
    "Model.timeline": ("self audio rate", "window hop output"),
}
IMPORTS = [
    *("eartune:EartuneError", "eartune:InputError", "eartune:Evaluation", "eartune:Result"),
    "eartune.data_io.corpus:Floats",
    "eartune.data_io.formats:import_corpus",
    "eartune.features.extractor:Extractor",
    "eartune.features.parameters:Count",
    "eartune.features.parameters:Parameter",
    "eartune.features.sets:EXTRACTORS",
    "eartune.models.family:FAMILIES",
    "eartune.models.family:Family",
    "eartune.models.networks.family:TRAINING_PARAMETERS",
    "eartune.models.networks.family:WINDOW_PARAMETERS",
    "eartune.models.networks.family:Layout",
    "eartune.models.networks.family:NetworkFamily",
]
STUDY_KEYS = (
    "name task corpora classes target model features extractors select metric trials seed folds "
    "ensemble prune space storage experiment"
)
COMMAND_LINES = """
    demo overlaps --json
    init emodb --task emotion --no-embeddings
    import notes -o a.csv --force --format elan --pattern * --tier a --audio b --label c --speaker d
    import notes --keep-unlabelled
    align transcripts.csv recordings.csv --output words.csv --model german
    check study.yaml --home mlruns
    extract study.yaml --scheduler tls://cluster:8786
    search study.yaml --trials 40 --workers 2 --timeout 60 --scheduler tls://cluster:8786
    trials
    ui --port 5000
    models emodb.emotion
    promote emodb.emotion/2 --alias best
    pull emodb.emotion champion
    evaluate emodb.emotion other.csv --by speaker --speaker-dependent --new-speakers
    compare emodb.emotion/1 emodb.emotion/2 other.csv
    predict emodb.emotion call.wav clips/ --output labels.csv --whole --words words.csv
    predict emodb.emotion meeting.flac --timeline --window 3 --hop 1
    serve emodb.emotion --host localhost --max-megabytes 5
    experiment context study.yaml --target emodb --windows 0.5,1,2 --schemes none,within
    experiment cross-corpus study.yaml --trials 5 --no-mixup --output out
    experiment select-features study.yaml --folds 5 --step 0.2 --tolerance 0.02
    experiment cross-validate study.yaml --all-speakers
    report study.yaml --by gender --test --no-audio --output paper
    rerun emodb-dnn/15 --seeds 5
    cache --clear
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_the_same_arguments(name):
    positional, keywords = map(str.split, FUNCTIONS[name])
    signature = inspect.signature(pkgutil.resolve_name(f"eartune:{name}"))
    signature.bind(*positional, **dict.fromkeys(keywords))
    assert list(signature.parameters)[: len(positional)] == positional


def test_the_imports_and_the_keys_of_a_study_remain():
    for name in IMPORTS:
        pkgutil.resolve_name(name)
    assert set(STUDY_KEYS.split()) <= set(eartune.Study.model_fields)


def test_the_command_lines_still_parse():
    commands = typer.main.get_command(app).commands
    for line in COMMAND_LINES.strip().splitlines():
        name, *arguments = shlex.split(line)
        commands[name].make_context(name, arguments)


def test_results_keep_their_attributes_and_keys(home, make_study):
    result = eartune.run_study(make_study(name="svm"), home=home, workers=1)
    assert "C" in result.best.params
    assert {"trials", "best", "registered", "extracted", "seconds"} <= result.to_dict().keys()

    evaluation = eartune.evaluate("voices.addressee", home=home)
    keys = "n speakers uar macro_f1 accuracy uar_ci classes labels confusion notes"
    for key in keys.split():
        assert hasattr(evaluation, key), key
        assert key in evaluation.to_dict()

    fields = {field.name for field in dataclasses.fields(eartune.ExperimentResult)}
    assert {"rows", "tables", "report"} <= fields
