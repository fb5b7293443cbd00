"""Scoring registered models on examples that they were neither trained nor tuned on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from eartune.data_io.errors import InputError
from eartune.data_io.tables.table import write_csv
from eartune.models.evaluation.results import Comparison, Evaluation
from eartune.search.deployment.model import HomeLike, Model, load_model
from eartune.search.evaluation.manifests import ManifestOptions, held_out_manifest
from eartune.search.evaluation.parts import HeldOut, held_out_part
from eartune.search.evaluation.predictions import prediction_table
from eartune.search.evaluation.scoring import chosen_classes, evaluation, shared_examples
from eartune.search.messages.failures import explained

ModelLike = Model | str | Path
Pairs = Mapping[str, str] | Sequence[str] | str | None
"""A mapping, or texts such as "angry=anger,happy=happiness"."""


@explained()
def evaluate(
    model: ModelLike,
    manifest: str | Path | None = None,
    *,
    home: HomeLike = None,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
    labels: Pairs = None,
    classes: Sequence[str] | str | None = None,
    columns: Pairs = None,
    output: str | Path | None = None,
) -> Evaluation:
    """Score a model on the test part of its own corpus, or on all of another manifest.

    Examples that the model was trained or tuned on are refused, and by default so are speakers.

    Args:
        model: A loaded model, a name such as "emodb.emotion/3", or a pulled folder.
        manifest: A file of the same kind as the model's corpus.
        home: The folder of runs and models.
        speaker_dependent: Accept speakers that the model knows, and mark the figures so.
        new_speakers: The manifest's speakers only share their ids with those that the model knows.
        labels: The model's class for labels of the manifest, such as `{"angry": "anger"}`.
        classes: Score only the examples of these classes, and decide only among them.
        columns: The manifest's headers where they are not the study's, such as
            `{"label": "emotion"}`. An empty header ignores a column.
        output: A new CSV file, which gets a row for each example with its truth and prediction.

    Returns:
        The scores, their intervals and the notes that a reader of them needs.
    """
    path = None if output is None else _new_csv_file(output)
    options = _options(manifest, speaker_dependent, new_speakers, labels, columns)
    model = load_model(model, home=home)
    among = None if classes is None else chosen_classes(model, _items(classes))
    result = evaluation(model, _held_out(model, manifest, options, among), among)
    if path:
        try:
            write_csv(prediction_table(result), path)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from error
    return result


@explained()
def compare(
    first: ModelLike,
    second: ModelLike,
    manifest: str | Path | None = None,
    *,
    home: HomeLike = None,
    speaker_dependent: bool = False,
    new_speakers: bool = False,
    labels: Pairs = None,
    classes: Sequence[str] | str | None = None,
    columns: Pairs = None,
) -> Comparison:
    """Score two models on the same examples: those that their test parts share, or a manifest.

    The arguments are those of `evaluate`. The models must have the same classes, or else both have
    the given `classes`.

    Returns:
        Both evaluations, their difference with its interval, and a verdict.
    """
    options = _options(manifest, speaker_dependent, new_speakers, labels, columns)
    models = [load_model(model, home=home) for model in (first, second)]
    among = None
    if classes is not None:
        class_lists = [chosen_classes(model, _items(classes)) for model in models]
        among = class_lists[0]
    else:
        class_lists = [list(model.classes) for model in models]
    if class_lists[0] != class_lists[1]:
        sides = "".join(f"\n  {model.reference}: {', '.join(model.classes)}" for model in models)
        raise InputError(
            f"the two models have different classes:{sides}\nName shared ones in --classes."
        )
    examples = shared_examples(*(_held_out(model, manifest, options, among) for model in models))
    return Comparison(
        evaluation(models[0], examples[0], among), evaluation(models[1], examples[1], among)
    )


def _held_out(
    model: Model, manifest: str | Path | None, options: ManifestOptions, among: Sequence[str] | None
) -> HeldOut:
    if manifest is None:
        return held_out_part(model)
    return held_out_manifest(model, Path(manifest), options, skip_unknown=among is not None)


def _options(
    manifest: str | Path | None,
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
