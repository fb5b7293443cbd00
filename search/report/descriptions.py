"""Feature sets and trained models in words. Anything without words of its own is called by name."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from eartune.features.parameters import Params
from eartune.models.classifier import Classifier
from eartune.models.networks.parameters import layer_widths
from eartune.models.provenance import OWN_COLUMNS
from eartune.models.recipe import NO_AUGMENTATION, Recipe
from eartune.search.report import references
from eartune.search.report.prose import Text, counted, listed, rounded
from eartune.search.study.augmentation import Augment

_BY_OPENSMILE: Text = [", extracted with openSMILE", references.OPENSMILE]
FEATURE_SETS: dict[str, Text] = {
    "compare": [
        "the 6373 acoustic functionals of ComParE 2016",
        references.COMPARE,
        *_BY_OPENSMILE,
    ],
    "compare-lld": [
        "the 65 frame-level descriptors of ComParE 2016",
        references.COMPARE,
        " and their deltas",
        *_BY_OPENSMILE,
    ],
    "egemaps": ["the 88 acoustic functionals of eGeMAPS", references.EGEMAPS, *_BY_OPENSMILE],
    "egemaps-lld": [
        "the 25 frame-level descriptors of eGeMAPS",
        references.EGEMAPS,
        *_BY_OPENSMILE,
    ],
    "overlap-acoustic": [
        "functionals of each speaker's prosody, voice quality and spectrum",
        *_BY_OPENSMILE,
    ],
    "voice": [
        "measures of the voice (jitter, shimmer, harmonics-to-noise ratio, cepstral peak "
        "prominence, formants, pauses and speech rate), computed with Praat through Parselmouth",
        references.PARSELMOUTH,
    ],
    "logmel": ["log-mel spectra"],
    "waveform": ["the waveform"],
    "asr-meta": [
        "the duration and the statistics of what the Whisper recogniser",
        references.WHISPER,
        " transcribed, such as its confidence",
    ],
    "ngrams": ["a bag of the transcript's word n-grams"],
    "tokens": ["the words of the transcript"],
}
ENCODERS = {
    "whisper": references.WHISPER,
    "wavlm": references.WAVLM,
    "hubert": references.HUBERT,
    "wav2vec2": references.WAV2VEC2,
}
"""The paper to cite for an encoder whose name holds this word."""
FAMILY_TITLES = {
    "svm": "support vector machines",
    "ridge": "ridge regression",
    "dnn": "feed-forward networks",
    "lstm": "LSTM networks",
    "e2e": "convolutional LSTM networks",
    "attention": "attention-pooling networks",
    "finetune": "fine-tuned encoders",
    "text-cnn": "convolutional networks on words",
}
OPTIMISERS = {"adam": "Adam", "adagrad": "Adagrad"}
DEGRADATIONS = {
    "speed": "a change of speed",
    "room": "reverberation",
    "noise": "added noise",
    "channel": "a band limit with a codec",
    "level": "a change of level",
}
SCALINGS = {"z": "standardised", "range": "scaled to the unit interval"}


def without_folder(name: str) -> str:
    """A name as it may go into a paper: a path on this computer loses its folders.

    >>> without_folder("/home/me/whisper-tuned"), without_folder("openai/whisper-small")
    ('whisper-tuned', 'openai/whisper-small')
    """
    for path in PurePosixPath(name), PureWindowsPath(name):
        if path.is_absolute():
            return path.name
    return name


def family_title(family: str) -> str:
    """The kind of model, in the plural."""
    return FAMILY_TITLES.get(family, f"models of the family “{without_folder(family)}”")


def model_sentences(recipe: Recipe, classifier: Classifier, subject: str) -> Iterator[Text | str]:
    """What one of the classifier's trials is, what it reads, and how it was trained."""
    params = recipe.params
    target_kind = classifier.task.kind
    if recipe.model == "svm":
        kind = _svm(params, target_kind)
    elif recipe.model in _FAMILIES:
        kind = _FAMILIES[recipe.model](params)
    else:
        kind = [f"a model of the family “{without_folder(recipe.model)}”"]
    yield [f"{subject} was ", *kind, "."]

    inputs: Text = []
    for feature_set in recipe.features:
        inputs.append(", together with " if inputs else "It read ")
        inputs += _feature_set(feature_set, params, classifier)
    yield [*inputs, "."]
    extractors = [classifier.frontend.sets.get(name, {}) for name in recipe.features]
    if any(settings.get("trim") for settings in extractors):
        yield "Each clip was first cut to its speech."
    if any(settings.get("normalise_level") for settings in extractors):
        yield "All clips were brought to the same level."
    if params.get("scaling") in SCALINGS:
        scaling = f"The features were {SCALINGS[params['scaling']]}"
        if params.get("relevance"):
            ratio = "their Fisher ratio"
            if target_kind != "classification":
                ratio = "the ratio of their variance that the targets explain to the rest"
            scaling += f" and weighted by a power of {ratio}"
        yield f"{scaling}, using the statistics of the training data alone."
    if params.get("augment", NO_AUGMENTATION) != NO_AUGMENTATION:
        yield _augmentation(params["augment"].split("+"), classifier.record.study.get("augment"))
    if recipe.model in FAMILY_TITLES:
        # In a user's own family, parameters of these names may mean something else.
        yield from _training(params, target_kind, corpora=len(classifier.record.study["corpora"]))


def _feature_set(name: str, params: Params, classifier: Classifier) -> Text:
    if classifier.record.versions.get(name) == OWN_COLUMNS:
        return [f"the features “{name}” as they were supplied with the corpus"]
    if name == "table":
        return [f"{counted(len(classifier.frontend.table), 'feature')} supplied with the corpus"]
    if name in ("embeddings", "embeddings-frames", "embeddings-activations"):
        return _embeddings(name, params, classifier.frontend.sets[name])
    return FEATURE_SETS.get(name, [f"the feature set “{without_folder(name)}”"])


def _embeddings(name: str, params: Params, settings: Mapping[str, Any]) -> Text:
    model = without_folder(settings["model"])
    encoder: Text = [f"the pretrained speech encoder {model}"]
    encoder += [paper for word, paper in ENCODERS.items() if word in model.casefold()][:1]
    if settings.get("precision") == "int8":
        encoder.append(", run with 8-bit weights")
    if name == "embeddings-activations":
        return ["the frames that enter those blocks of ", *encoder]
    layer = params.get("layer", "all")
    layers = "several layers" if layer == "all" else f"the layer at {layer:.0%} of the depth"
    if name == "embeddings-frames":
        return [f"the frames of {layers} of ", *encoder]
    pooling = "mean" if params.get("pooling") == "mean" else "mean and standard deviation"
    return [f"the {pooling} over time of {layers} of ", *encoder]


def _augmentation(kinds: list[str], settings: Mapping[str, Any] | None) -> str:
    augment = Augment.model_validate(settings or {})
    names = DEGRADATIONS | ({"noise": "recorded noise"} if augment.noises else {})
    copies = "1 degraded copy" if augment.copies == 1 else f"{augment.copies} degraded copies"
    effects = listed(names[kind] for kind in kinds)
    choice = f"a random choice of {effects}" if len(kinds) > 1 else effects
    return f"Each training clip was joined, in its own fold, by {copies} with {choice}."


def _training(params: Params, target_kind: str, corpora: int) -> Iterator[Text | str]:
    if "window" in params:
        yield (
            f"It saw windows of {rounded(params['window'])} s, and its predictions were averaged "
            "over an example's windows."
        )
    if "epochs" in params:
        optimiser = OPTIMISERS.get(params["optimizer"], params["optimizer"])
        yield (
            f"It was trained with {optimiser} at a learning rate of "
            f"{rounded(params['learning_rate'])}, in batches of {params['batch_size']}, for at "
            f"most {counted(params['epochs'], 'epoch')}; the epoch was chosen by the dev score."
        )
    if params.get("balance") and target_kind == "classification":
        yield "The classes were weighted equally in training."
    if params.get("mixup_k"):
        mixup: Text = ["Mixup", references.MIXUP]
        if corpora > 1:
            mixup += [" across the corpora", references.CROSS_CORPUS_MIXUP]
        added = counted(params["mixup_k"], "mixed example")
        yield [
            *mixup,
            f" added {added} for each real one, with α = {rounded(params['mixup_alpha'])}.",
        ]


def _layers(params: Params, kind: str) -> str:
    widths = layer_widths(params)
    return f"{counted(len(widths), f'{kind} layer')} of {listed(widths)} units"


def _svm(params: Params, target_kind: str) -> Text:
    kernel = "a linear" if params["kernel"] == "linear" else "a radial basis function"
    loss = params["loss"].replace("_", " ")
    purpose = "trained for each class against the rest"
    if target_kind == "regression":
        loss = "epsilon-insensitive" if loss == "hinge" else "squared-error"
        purpose = "for regression"
    elif target_kind == "multilabel":
        purpose = "trained for each label"
    return [
        "a support vector machine",
        references.SVM,
        f" with {kernel} kernel, the {loss} loss and C = {rounded(params['C'])}, {purpose}",
    ]


def _lstm(params: Params) -> Text:
    return [
        f"a network with {_layers(params, 'LSTM')}",
        references.LSTM,
        " and max pooling over time",
    ]


def _finetune(params: Params) -> Text:
    blocks = counted(params["blocks"], "transformer block")
    return [f"an attention-pooling network on {blocks} of an encoder, fine-tuned with it"]


_FAMILIES: dict[str, Callable[[Params], Text]] = {
    "ridge": lambda _: ["a linear ridge regression model, with a penalty chosen by the dev score"],
    "dnn": lambda params: [f"a feed-forward network with {_layers(params, 'hidden')}"],
    "lstm": _lstm,
    "e2e": lambda params: ["a stack of convolutions followed by ", *_lstm(params)],
    "attention": lambda params: [
        f"a network with attention pooling over time, followed by {_layers(params, 'hidden')}"
    ],
    "finetune": _finetune,
    "text-cnn": lambda _: ["a convolutional network on learnt word vectors"],
}
