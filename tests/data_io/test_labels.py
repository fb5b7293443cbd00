import pytest

from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.errors import InputError


@pytest.fixture
def read(tmp_path):
    """Reads a manifest of texts with these labels for train, and those of `test` for test."""

    def read(train, test=(), **options):
        rows = [f"so\t{label}\ttrain" for label in train] + [f"so\t{label}\ttest" for label in test]
        (tmp_path / "m.tsv").write_text("\n".join(["text\tlabel\tsplit", *rows]), "utf-8")
        return read_corpus("c", CorpusSource(manifest=tmp_path / "m.tsv"), **options)

    return read


@pytest.mark.parametrize("placeholder", ["?", "-", "NaN", "unlabeled", "unknown", "NA", "-1", ""])
def test_hidden_test_labels_are_no_class(read, placeholder):
    corpus = read("ab", [placeholder] * 3)
    assert (corpus.classes, corpus.notes) == (["a", "b"], ())
    assert corpus.examples["label"].tolist() == ["a", "b", "", "", ""]
    assert len(read("ab", [placeholder] * 3, labelled=False)) == 5


@pytest.mark.parametrize("labels", [["NA", "None", "unknown"], ["+", "-"], [".", "?"], ["-1", "1"]])
def test_what_may_be_a_class_stays_one(read, labels):
    assert read(labels, labels).classes == sorted(labels)


def test_a_placeholder_is_a_class_where_the_study_lists_it(read):
    assert read("a?").classes == ["a"]
    assert read("a?", classes=["a", "?"]).classes == ["?", "a"]
    assert read("a?b", known_classes=["a", "?"]).classes == ["?", "a", "b"]


def test_labels_that_differ_in_case_are_merged_aloud_or_kept_by_listing(read):
    merged = read("eEtT")
    assert len(merged.classes) == 2
    assert "E = e, T = t" in merged.notes[0]
    (kept,) = align_classes([read("eEtT", classes=list("eEtT"))], list("eEtT"))
    assert (kept.examples["label"].tolist(), kept.notes) == (list("eEtT"), ())
    assert read("eEx", known_classes=list("eE")).examples["label"].tolist() == list("eEx")


@pytest.mark.parametrize(
    ("common", "rare"), [("neutral", "neutral."), ("neutral", "nuetral"), ("1", "1.0")]
)
def test_nearly_equal_labels_are_reported(read, common, rare):
    (note,) = read([common] * 10 + [rare]).notes
    assert f"'{common}' and '{rare}'" in note


def test_ordinary_labels_give_no_note(read):
    labels = ["male", "female", "competitive", "noncompetitive", "class1", "class2", "A+", "A-"]
    assert read(labels * 2).notes == ()


@pytest.mark.parametrize(
    "labels", [[str(step / 4) for step in range(17)] * 5, [str(age) for age in range(18, 70)]]
)
def test_measurements_become_classes_only_when_listed(read, labels):
    with pytest.raises(InputError, match=r"look like measurements.*`classes`"):
        align_classes([read(labels)])
    classes = sorted(set(labels))
    assert align_classes([read(labels, classes=classes)], classes)[0].classes == classes


@pytest.mark.parametrize("labels", [["0", "0.5", "1", "2", "3"], list(map(str, range(50))) * 5])
def test_grades_and_class_numbers_are_classes(read, labels):
    assert len(align_classes([read(labels)])[0].classes) == len(set(labels))
