import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import f_classif
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from eartune.features.extraction import Features
from eartune.features.normalisation import Scaler
from eartune.features.preprocessing import fit_preprocessors, preprocessing_parameters
from eartune.features.rows import Rows
from eartune.features.sets import Frontend
from eartune.features.windows import random_windows, sliding_windows

lengths = st.lists(st.integers(1, 400), min_size=1, max_size=8).map(np.array)


@given(lengths, st.integers(1, 120), st.integers(1, 4))
def test_sliding_windows_cover_every_frame_and_stay_inside(lengths, frames, overlap):
    owners, starts = sliding_windows(lengths, frames=frames, hop=max(frames // overlap, 1))
    for owner, length in enumerate(lengths):
        its_starts = starts[owners == owner]
        covered = {frame for start in its_starts for frame in range(start, start + frames)}
        assert covered == set(range(max(length, frames)))
        assert len(set(its_starts)) == len(its_starts)


@given(lengths, st.integers(1, 120))
def test_random_windows_stay_inside_and_leave_no_utterance_out(lengths, frames):
    owners, starts = random_windows(lengths, frames=frames, rng=np.random.default_rng(0))
    assert set(owners) == set(range(len(lengths)))
    assert ((starts >= 0) & (starts + frames <= np.maximum(lengths, frames)[owners])).all()


@pytest.mark.parametrize(("scaling", "other"), [("z", StandardScaler), ("range", MinMaxScaler)])
def test_scaling_in_chunks_agrees_with_scikit_learn(scaling, other):
    values = np.random.default_rng(0).normal([0, 1000, -5], [1, 2, 30], (200, 3)).astype("f4")
    values[3, 0] = np.nan
    scaler = Scaler.fit(np.array_split(values, 7), scaling, 100)
    np.testing.assert_allclose(scaler(values), other().fit_transform(values), atol=1e-4)


def test_a_huge_value_is_clipped_and_a_constant_column_is_zero():
    scaler = Scaler.fit([np.array([[1e-3, 7], [2e-3, 7]], "f4")], "z", 5)
    assert scaler(np.array([[3e38, 9]], "f4")).tolist() == [[5, 0]]


def features(values, texts=()):
    rows = Rows.of(list(np.asarray(values, "f4")[:, None]))
    return Features({"table": (rows,)}, list(texts), len(values))


def fitted(trains, labels, sets, **changes):
    params = {
        name: parameter.default[0] for name, parameter in preprocessing_parameters(sets).items()
    } | changes
    return fit_preprocessors(
        trains, labels, sets, Frontend(sets={name: {} for name in sets}), params
    )


def test_each_corpus_has_its_own_statistics():
    corpora = [features([[0], [2]]), features([[100], [300]])]
    preprocessors = fitted(corpora, [np.arange(2)] * 2, ("table",))
    for preprocessor, corpus in zip(preprocessors, corpora, strict=True):
        np.testing.assert_allclose(preprocessor(corpus).dense(), [[-1], [1]], rtol=1e-6)


def test_the_vocabulary_comes_from_train_and_keeps_speakers_apart():
    train = features([[0], [1]], [("Yeah", "so"), ("yeah.", "")])
    (preprocessor,) = fitted([train], [np.arange(2)], ("ngrams",), longest_ngram=1)
    assert preprocessor.vocabulary == ("1:yeah", "2:so")
    new = features([[0]] * 2, [("yeah yeah unheard", ""), ("so", "yeah")])
    assert preprocessor(new).matrix().toarray().tolist() == [[2, 0], [0, 0]]


def test_a_few_words_weigh_as_much_as_many_numbers():
    rng = np.random.default_rng(0)
    train = features(rng.normal(size=(40, 50)), [(word,) for word in rng.choice(["a", "b"], 40)])
    (preprocessor,) = fitted([train], [np.arange(40) % 2], ("table", "ngrams"))
    spread = preprocessor(train).dense().var(0)
    assert spread[:50].sum() == pytest.approx(spread[50:].sum(), rel=1e-3)


def test_relevance_follows_the_f_statistic():
    labels = np.arange(90) % 3
    values = np.random.default_rng(0).normal(size=(90, 4)) + np.outer(labels, [0.5, 1, 1.5, 2])
    (preprocessor,) = fitted([features(values)], [labels], ("table",), relevance=1, clip=100)
    ratios = preprocessor.relevance / f_classif(values, labels)[0]
    np.testing.assert_allclose(ratios, ratios.mean(), rtol=0.02)
