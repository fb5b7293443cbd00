"""Numbers, sets of labels, ratings and decisions, from tables of synthetic rows."""

import numpy as np
import pandas as pd
import pytest

from eartune.data_io.checks.agreement import agreement, krippendorff_alpha, one_against_rest
from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpora.other_tables import source_like
from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.corpora.target_names import align_targets
from eartune.data_io.errors import InputError

NAN = np.nan


@pytest.fixture
def source(tmp_path):
    """Writes a manifest and any ratings, whose rows are separated by slashes."""
    for name in "abcd":
        (tmp_path / f"{name}.wav").touch()

    def source(rows, rated=None, **keys):
        (tmp_path / "m.csv").write_text(rows.replace(" / ", "\n"), "utf-8")
        if rated:
            (tmp_path / "r.csv").write_text(rated.replace(" / ", "\n"), "utf-8")
            keys["ratings"] = {"table": "r.csv"} | keys.get("ratings", {})
        return CorpusSource(**{"manifest": "m.csv"} | keys).relative_to(tmp_path)

    return source


@pytest.fixture
def read(source):
    def read(rows, kind="regression", decide_by=None, classes=None, **keys):
        return read_corpus(
            "c", source(rows, **keys), kind=kind, decide_by=decide_by, classes=classes
        )

    return read


def assert_targets(corpus, **expected):
    pd.testing.assert_frame_equal(
        corpus.targets, pd.DataFrame(expected, dtype="float32"), check_column_type=False
    )


def test_numbers_with_decimal_commas_and_gaps(read):
    corpus = read(
        "file;Arousal;valence;split / a.wav;1,5;−2; / b.wav;NA;3; / c.wav;;; / d.wav;?;?;test",
        columns={"label": ["arousal", "valence"]},
    )
    assert_targets(corpus, Arousal=[1.5, NAN, NAN], valence=[-2, 3, NAN])
    assert corpus.examples["label"].tolist() == ["1.5; -2", "?; 3", ""]
    assert "Left out 1 unlabelled rows" in corpus.notes[0]
    assert_targets(corpus.take([1]), Arousal=[NAN], valence=[3])


def test_words_and_infinities_among_numbers_are_reported_by_row(read):
    rows = "file,score / a.wav,1 / b.wav,high / c.wav,inf"
    with pytest.raises(InputError, match=r"m\.csv has 2.*\n +row 3 +score is 'high'.*\n +row 4"):
        read(rows, columns={"label": "score"})
    corpus = read(rows, columns={"label": "score"}, labels={"high": 3, "inf": 9})
    assert_targets(corpus, score=[1, 3, 9])


def test_a_constant_target_is_refused(read):
    corpus = read("file,x,y / a.wav,1, / b.wav,2,5 / c.wav,3,5", columns={"label": ["x", "y"]})
    with pytest.raises(InputError, match=r"m\.csv has 1 problem:\n +row 3 +y is 5 here and in"):
        align_targets([corpus])


def test_corpora_share_their_targets_by_name(read):
    rows = "file,x,Y / a.wav,1,3 / b.wav,2,4"
    first = read(rows, columns={"label": ["x", "Y"]})
    second = read(rows, columns={"label": ["Y", "x"]}, labels={"Y": "y"})
    assert_targets(align_targets([first, second])[1], x=[1, 2], Y=[3, 4])
    single = [read(rows, columns={"label": name}) for name in "xY"]
    assert_targets(align_targets(single)[1], x=[3, 4])
    with pytest.raises(InputError, match="targets differ"):
        align_targets([first, single[0]])


def test_several_columns_are_no_classes(read):
    with pytest.raises(InputError, match="kind: regression"):
        read("file,x,y / a.wav,1,2", "classification", columns={"label": ["x", "y"]})


def test_targets_and_decisions_are_never_features(read):
    corpus = read(
        "f1,x,y,visit / 1,2,3,4",
        manifest=None,
        table="m.csv",
        feature_columns="*",
        columns={"label": ["x", "y"]},
        decide_by="visit",
    )
    assert list(corpus.values) == ["f1"]


@pytest.mark.parametrize(
    "both", ["cry;laugh", '"laugh, cry"', "Cry | laugh", "\"['cry', 'laugh']\"", "cry;laugh;cry;"]
)
def test_lists_of_labels(read, both):
    rows = f"file,label,split / a.wav,{both}, / b.wav,cry, / b.wav,cry, / c.wav,, / d.wav,?,test"
    corpus = read(rows, "multilabel")
    assert_targets(corpus, cry=[1, 1, 1, 0, NAN], laugh=[1, 0, 0, 0, NAN])
    assert corpus.examples["label"].tolist() == ["cry; laugh", "cry", "cry", "(none)", ""]
    assert_targets(read(rows, "multilabel", classes=["Laugh"]), Laugh=[1, 0, 0, 0, NAN])


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0E+00"), ("TRUE", "False"), ("x", "")]
)
def test_columns_of_marks(read, yes, no):
    rows = f"file,cry,laugh,split / a.wav,{yes},{yes}, / b.wav,{no},{no}, / c.wav,,,test"
    corpus = read(rows, "multilabel", columns={"label": ["cry", "laugh"]})
    assert_targets(corpus, cry=[1, 0, NAN], laugh=[1, 0, NAN])
    with pytest.raises(InputError, match=r"row 5 +laugh is '2'; expected 0 or 1"):
        read(f"{rows} / d.wav,1,2,", "multilabel", columns={"label": ["cry", "laugh"]})


SCALES = (
    "file,rater,scale,rating / a.wav,p,loud,1 / a,q,loud,4 / ./b.wav,p,loud,5 / a.wav,p,fast,7 / "
    "a.wav,q,fast,7 / b.wav,p,fast,7"
)


def test_ratings_give_means(read):
    corpus = read(
        "file / b.wav / a.wav / c.wav", rated=SCALES, ratings={"where": {"scale": "loud"}}
    )
    assert_targets(corpus, loud=[5, 2.5])
    assert "1 rows that have no rating (c.wav)" in corpus.notes[0]
    pairs = one_against_rest(corpus.take([1]))
    assert pairs[["example", "rater", "value", "rest"]].values.tolist() == [
        [0, "p", 1, 4],
        [0, "q", 4, 1],
    ]


def test_ratings_on_several_scales_are_not_averaged(read):
    rows = "file / a.wav / b.wav"
    assert_targets(read(rows, rated=SCALES), fast=[7, 7], loud=[2.5, 5])
    with pytest.raises(InputError, match=r"several values of scale \(fast, loud\)"):
        read(rows, "classification", rated=SCALES)
    with pytest.raises(InputError, match=r"r\.csv has 1.*\n +row 5 .*where: \{page: fast\}"):
        read(rows, rated=SCALES.replace("scale", "page"))


def test_a_rating_of_an_unknown_clip_is_refused_but_not_one_of_an_excluded_clip(read):
    rated = "file,rater,label / a.wav,p,1 / b.wav,p,2 / other/cc.wav,p,word"
    keys = {"rated": rated, "exclude": {"file": "b.wav"}}
    with pytest.raises(
        InputError, match=r"r\.csv has 1.*\n +row 4 +other/cc\.wav is not in m\.csv"
    ):
        read("file / a.wav / b.wav", **keys)
    assert_targets(read("file / a.wav / b.wav", **keys, ratings={"skip_unknown": True}), label=[1])


def test_ratings_of_segments_are_matched_by_their_starts(read):
    rows = "file,start,end / a.wav,0,1 / a.wav,1.5,2"
    corpus = read(rows, rated="file,start,rater,label / a.wav,0:01.5,p,7 / a.wav,0,p,3")
    assert_targets(corpus, label=[3, 7])
    with pytest.raises(InputError, match="give each rating a start"):
        read(rows, rated="file,rater,label / a.wav,p,7")


def test_votes_give_soft_labels_and_the_manifest_breaks_a_tie(read):
    rated = (
        "file,rater,label / a.wav,p,joy / a.wav,q,Joy / a.wav,r,joy / a.wav,s,fear / a.wav,t,? / "
        "b.wav,p,joy / b.wav,q,fear"
    )
    corpus = read("file,label / a.wav,fear / b.wav,fear", "classification", rated=rated)
    assert corpus.examples["label"].tolist() == ["joy", "fear"]
    (aligned,) = align_classes([corpus], ["Fear", "Joy"])
    assert_targets(aligned, Fear=[0.25, 0.5], Joy=[0.75, 0.5])
    assert one_against_rest(aligned)["rest"].tolist() == ["Joy"] * 4 + ["Fear", "Joy"]


def test_a_label_applies_if_half_of_the_raters_name_it(read):
    rated = "file,rater,label / a.wav,p,cry;sob / a.wav,q,cry / a.wav,r, / b.wav,p,sob"
    assert_targets(read("file / a.wav / b.wav", "multilabel", rated=rated), cry=[1, 0], sob=[0, 1])


def test_another_table_takes_its_own_labels_or_else_the_ratings(source, tmp_path):
    rated = "file,rater,total / a.wav,p,1 / b.wav,p,2"
    study = source("file / a.wav / b.wav", rated, columns={"label": "total"})
    for rows, value in (("file\nb.wav", 2), ("file,total\nb.wav,9", 9)):
        (tmp_path / "other.csv").write_text(rows)
        other = source_like(study, tmp_path / "other.csv", {})
        assert_targets(read_corpus("other", other, kind="regression"), total=[value])


@pytest.mark.parametrize("nominal", [True, False])
def test_alpha_follows_its_definition_over_pairs_of_ratings(nominal):
    random = np.random.default_rng(0)
    examples = random.integers(0, 25, 60)
    values = examples % 4 + random.integers(0, 2, 60)
    sizes = np.bincount(examples)[examples]
    paired = values[sizes > 1]
    distances = paired[:, None] != paired if nominal else (paired[:, None] - paired) ** 2
    same_example = examples[sizes > 1, None] == examples[sizes > 1]
    observed = (distances * same_example / (sizes[sizes > 1] - 1)).sum() / len(paired)
    expected = distances.sum() / len(paired) / (len(paired) - 1)
    ratings = pd.DataFrame({"example": examples, "value": values})
    assert krippendorff_alpha(ratings, nominal=nominal) == pytest.approx(1 - observed / expected)


def test_speechoceans_ratings_give_the_means_of_its_manifest(shared):
    folder = shared / "data" / "speechocean"
    keys = {"manifest": folder / "manifest.csv", "columns": {"label": ["total", "fluency"]}}
    given, rated = (
        read_corpus("c", CorpusSource(**keys, ratings=ratings), kind="regression")
        for ratings in (None, folder / "ratings.csv")
    )
    np.testing.assert_allclose(rated.targets, given.targets, atol=0.005)
    total, _ = agreement(rated)
    assert (total.target, total.raters) == ("total", 5)
    wide = pd.read_csv(folder / "ratings.csv").pivot(index="file", columns="rater", values="total")
    each = [wide[rater].corr(wide.drop(columns=rater).mean(axis=1)) for rater in wide]
    assert total.one_against_rest == pytest.approx(np.mean(each))


def test_a_person_with_two_diagnoses_is_refused(read):
    rows = "file,label,patient_id / a.wav,ill,7 / b.wav,well,7 / c.wav,well,7 / d.wav,ill,8"
    keys = {"columns": {"speaker": "patient_id"}, "kind": "classification"}
    with pytest.raises(InputError, match=r"row 2 +speaker 7 is ill here, but well in row 3"):
        read(rows, decide_by="speaker", **keys)
    with pytest.raises(InputError, match="did you mean patient_id"):
        read(rows, decide_by="patient", **keys)


def test_visits_that_each_person_numbers_anew_are_kept_apart(read):
    rows = "file,label,speaker,visit / a.wav,1,p,{} / b.wav,2,p,{} / c.wav,3,q,{} / d.wav,3,q,{}"
    numbered, named = (read(rows.format(*ids), decide_by="Visit") for ids in ("1211", "xyzz"))
    assert numbered.examples["decision"].tolist() == ["p/1", "p/2", "q/1", "q/1"]
    assert named.examples["decision"].tolist() == list("xyzz")
    with pytest.raises(InputError, match=r"row 5 +visit is empty"):
        read(rows.format(*"xyz", ""), decide_by="visit")


def test_hidden_test_rows_need_no_speakers_and_no_audio_yet(read):
    rows = "file,label,speaker,split / a.wav,1,p,train / {}.wav,,,test"
    corpus = read(rows.format("b"), decide_by="speaker")
    assert corpus.examples["decision"].tolist() == ["p", "b.wav"]
    assert "none of their files was found" in read(rows.format("later")).notes[0]
