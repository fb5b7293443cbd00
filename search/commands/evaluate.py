"""Scoring registered models on examples that they were neither trained nor tuned on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from eartune.data_io.errors import InputError
from eartune.data_io.tables.table import write_csv
from eartune.models.evaluation.comparison import Comparison
from eartune.models.evaluation.results import Evaluation
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.evaluation.audit import log_use
from eartune.search.evaluation.manifests import ManifestOptions, held_out_manifest
from eartune.search.evaluation.pairing import dev_pair, require_comparable, shared_examples
from eartune.search.evaluation.parts import HeldOut, held_out_part
from eartune.search.evaluation.scoring import chosen_classes, dev_evaluation, evaluation, labelled
from eartune.search.evaluation.studies import Rival, models_to_compare
from eartune.search.messages.failures import explained
from eartune.search.registry.uses import TEST_PART

ModelLike = Model | str | Path
Pairs = Mapping[str, str] | Sequence[str] | str | None
"""A mapping, or texts such as "angry=anger,happy=happiness"."""
_DEV_REMARK = "The search chose by these dev predictions, so their scores are optimistic."


@explained()
def evaluate(
    model: ModelLike,
    manifest: object = None,
    *,
    home: HomeLike = None,
    dev: bool = False,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
    labels: Pairs = None,
    classes: Sequence[str] | str | None = None,
    columns: Pairs = None,
    conditions: bool = False,
    output: str | Path | None = None,
) -> Evaluation:
    """Score a model on the test part of its own corpus, or on all of another manifest.

    Examples that the model was trained or tuned on are refused, and by default so are speakers.
    Each use of test data is logged, with its scores, on the model's version and on its MLflow run.

    Args:
        model: A loaded model, a name such as "emodb.emotion/3", or a pulled folder.
        manifest: A file of the same kind as the model's corpus, or such a table in memory.
        home: The folder of runs and models.
        dev: Give the stored predictions behind the model's dev score, and leave test data alone.
        speaker_dependent: Accept speakers that the model knows, and mark the figures so.
        new_speakers: The manifest's speakers only share their ids with those that the model knows.
        labels: The model's class for labels of the manifest, such as `{"angry": "anger"}`.
        classes: Score only the examples of these classes, and decide only among them.
        columns: The manifest's headers where they are not the study's, such as
            `{"label": "emotion"}`. An empty header ignores a column.
        conditions: Also score the audio padded, on a telephone line, in noise, in a room and
            quieter. The results are the evaluation's `conditions`.
        output: A new CSV file, which gets a row for each example with its truth and prediction.

    Returns:
        The scores, their intervals and the notes that a reader of them needs.

    >>> result = evaluate("voices.addressee/1")
    >>> result.n, result.metric
    (10, 'uar')
    """
    path = None if output is None else _new_csv_file(output)
    options = _options(manifest, speaker_dependent, new_speakers, labels, columns)
    if dev and (manifest is not None or classes is not None or conditions):
        raise InputError(
            "--dev gives the stored dev predictions, so it takes no manifest, --classes or "
            "--conditions"
        )
    model = load_model(model, home=home)
    if dev:
        result = dev_evaluation(model)
        result = replace(result, remarks=[*result.remarks, _DEV_REMARK])
    else:
        among = None if classes is None else chosen_classes(model, _items(classes))
        held_out = _held_out(model, manifest, options, among)
        result = evaluation(model, held_out, among, conditions=conditions)
        log_use(model, result, "evaluate", _data_name(manifest, among))
    if path:
        fold = "dev" if dev else "test"
        table = result.prediction_table(result.folds + 1 if len(result.tasks) > 1 else fold)
        try:
            write_csv(table, path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from error
    return result


@explained()
def compare(
    first: Rival,
    second: Rival,
    manifest: object = None,
    *,
    home: HomeLike = None,
    dev: bool | None = None,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
    labels: Pairs = None,
    classes: Sequence[str] | str | None = None,
    columns: Pairs = None,
) -> Comparison:
    """Score two models on the same examples, and judge their difference.

    The examples are a manifest, or those that the models' dev parts or test parts share. The
    models must have the same classes, or else both have the given `classes`. The arguments
    `manifest`, `home`, `speaker_dependent`, `new_speakers`, `labels` and `columns` are those of
    `evaluate`.

    Args:
        first: A model, or a study, its file or its name. A study stands for the model that it
            registered last.
        second: The same.
        dev: Judge the stored dev predictions, which leaves the test part unused. That is the
            default where a study is named without a manifest.

    Returns:
        Both evaluations, their difference with its interval, and a verdict.

    >>> comparison = compare("voices.addressee/1", "voices.addressee/2")
    >>> comparison.first.n == comparison.second.n
    True
    """
    options = _options(manifest, speaker_dependent, new_speakers, labels, columns)
    if dev and manifest is not None:
        raise InputError("--dev judges the stored dev predictions, so it takes no manifest")
    models, has_study = models_to_compare(first, second, home)
    names = models[0].reference, models[1].reference
    among = None
    if classes is not None:
        among, _ = (chosen_classes(model, _items(classes)) for model in models)
    require_comparable(*models, check_names=among is None)
    if dev or (dev is None and has_study and manifest is None):
        if among:
            raise InputError("--classes applies to test data: add --test, or name a manifest")
        return Comparison(*dev_pair(*models), names, "dev")

    parts = [labelled(_held_out(model, manifest, options, among)) for model in models]
    shared = shared_examples(*parts)
    results = []
    for model, part, examples in zip(models, parts, shared, strict=True):
        results.append(evaluation(model, examples, among))
        data = _data_name(manifest, among)
        if len(examples.corpus) < len(part.corpus):
            data += f", {len(examples.corpus)} of its examples"
        log_use(model, results[-1], "compare", data)
    return Comparison(results[0], results[1], names)


def _data_name(manifest: object, among: Sequence[str] | None) -> str:
    """What was scored, as a version's log names it."""
    if manifest is None:
        name = TEST_PART
    else:
        name = Path(manifest).name if isinstance(manifest, str | PathLike) else "data from Python"
    return f"{name}, {len(among)} classes" if among else name


def _held_out(
    model: Model, manifest: object, options: ManifestOptions, among: Sequence[str] | None
) -> HeldOut:
    if manifest is None:
        return held_out_part(model)
    return held_out_manifest(model, manifest, options, skip_unknown=among is not None)


def _options(
    manifest: object,
    speaker_dependent: bool,
    new_speakers: bool,
    labels: Pairs,
    columns: Pairs,
) -> ManifestOptions:
    if manifest is None and (labels or columns):
        raise InputError("--labels and --columns describe a manifest, but none is named")
    label_map = _mapping(labels, "--labels", "angry=anger")
    column_map = _mapping(columns, "--columns", "label=emotion")
    return ManifestOptions(speaker_dependent, new_speakers, label_map, column_map)


def _items(given: Sequence[str] | str) -> list[str]:
    """One text is a list with commas between its items."""
    items = given.split(",") if isinstance(given, str) else given
    return [str(item).strip() for item in items if str(item).strip()]


def _mapping(pairs: Pairs, option: str, example: str) -> dict[str, str]:
    if isinstance(pairs, Mapping):
        return {str(key): str(value) for key, value in pairs.items()}
    texts = [pairs] if isinstance(pairs, str) else pairs or []
    mapping: dict[str, str] = {}
    for text in texts:
        # A text with one pair is not split, so that a label may hold a comma.
        for pair in _items(text) if text.count("=") > 1 else [text]:
            key, sign, value = (part.strip() for part in pair.partition("="))
            if not key or not sign:
                raise InputError(f"{option} takes pairs such as {example}, not {pair!r}")
            if mapping.setdefault(key, value) != value:
                raise InputError(f"{option} gives {key} twice: as {mapping[key]} and as {value}")
    return mapping


def _new_csv_file(output: str | Path) -> Path:
    path = Path(output).expanduser()
    if path.suffix.casefold() != ".csv":
        raise InputError(f"the output is a CSV file: give a name like scores.csv, not {output}")
    if path.exists():
        raise InputError(f"{path} already exists: name another file with --output")
    return path
