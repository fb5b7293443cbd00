"""Nothing that a model is scored on may have reached its training, by way of any corpus."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import eartune
from eartune.data_io.corpus import PARTS
from eartune.search.commands.experiment import KINDS
from eartune.search.experiments.options import Options
from eartune.search.storage.home import Home, file_name
from eartune.search.study.corpora import guard_folds, read_and_split
from eartune.search.study.plan import make_plan


@pytest.fixture
def rows():
    """A synthetic table of 12 speakers, each of whom has rows in two rooms."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(144, 4))).add_prefix("f")
    return table.assign(
        id=range(144),
        speaker=[f"{row // 12 + 1:02}" for row in range(144)],
        label=["calm", "loud"] * 72,
        room=["hall", "hall", "booth", "booth"] * 36,
    )


@pytest.fixture
def source(tmp_path):
    def write(table, name="all.csv", **keys):
        table.to_csv(tmp_path / name, index=False)
        return {"table": tmp_path / name, "feature_columns": ["f?"], **keys}

    return write


@pytest.fixture
def plan_of(tmp_path):
    def make(**corpora):
        return make_plan(eartune.Study(task="mood", corpora=corpora), Home.at(tmp_path / "home"))

    return make


def values(plan, column, rows_by_corpus):
    """The values of a column of the user's files, for these rows of each corpus."""
    return {
        value
        for index, rows in dict(rows_by_corpus).items()
        for value in plan.corpora[index].columns[column].iloc[rows]
    }


def part_values(plan, column, part):
    return values(plan, column, enumerate(getattr(split, part) for split in plan.splits))


def assert_apart(plan, column):
    train, dev, test = (part_values(plan, column, part) for part in PARTS)
    assert not (train & dev or train & test or dev & test)
    assert all(len(getattr(split, part)) for split in plan.splits for part in PARTS)
    assert plan.fold_count > 1
    for folds in zip(*plan.folds, strict=True):
        fitted = values(plan, column, enumerate(fit for fit, _ in folds))
        scored = values(plan, column, enumerate(held for _, held in folds))
        assert not fitted & scored
        assert all(len(held) for _, held in folds)


def test_a_copied_subset_is_split_with_its_source_even_without_speakers(rows, source, plan_of):
    subset = rows[rows.speaker > "04"].drop(columns="speaker")
    assert_apart(plan_of(whole=source(rows), part=source(subset, "part.csv")), "id")


def test_shared_audio_is_split_together_under_other_names_and_ids(manifest, tmp_path, plan_of):
    table = pd.read_csv(manifest, dtype=str).assign(id=range(60))
    table["file"] = [manifest.parent / file for file in table.file]
    table.to_csv(tmp_path / "a.csv", index=False)
    copies = [shutil.copy(file, tmp_path / f"{row}.wav") for row, file in enumerate(table.file)]
    other = table.assign(file=copies, speaker=[f"p{9 - row // 10}" for row in range(60)])
    other.iloc[10:].to_csv(tmp_path / "b.csv", index=False)
    plan = plan_of(a={"manifest": tmp_path / "a.csv"}, b={"manifest": tmp_path / "b.csv"})
    assert_apart(plan, "id")


@pytest.fixture
def rooms(rows, source):
    """Two corpora cut from one file. Their speakers overlap, but no row does."""
    kept = rows[(rows.room == "hall") | (rows.speaker > "03")]
    return {room: source(kept, where={"room": room}) for room in ("hall", "booth")}


def test_corpora_cut_from_one_file_keep_each_person_on_one_side(rooms, plan_of):
    assert_apart(plan_of(**rooms), "speaker")


def test_a_draw_follows_the_given_parts_of_another_corpus(rooms, plan_of):
    rooms["hall"]["test"] = ["01", "05"]
    plan = plan_of(**rooms)
    assert part_values(plan, "speaker", "test") == {"01", "05"}
    assert_apart(plan, "speaker")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("cross-validate", {}),
        ("cross-validate", {"target": "booth", "all_speakers": True}),
        ("cross-corpus", {}),
    ],
)
def test_no_cell_of_an_experiment_trains_on_a_held_out_person(rooms, plan_of, kind, options):
    plan = plan_of(**rooms)
    for cell in KINDS[kind](plan, Options(**options)).cells:
        used = {index: np.concatenate(folds[0]) for index, folds in cell.training.items()}
        assert not values(plan, "speaker", used) & values(plan, "speaker", cell.held)


def test_the_guard_refuses_folds_that_leak_through_another_corpus(rooms, plan_of):
    plan = plan_of(**rooms)
    everyone = np.arange(len(plan.corpora[0]))
    training = {0: [(everyone[:-6], everyone[-6:])]}
    with pytest.raises(eartune.InputError, match="trained or tuned on speaker"):
        guard_folds(plan.corpora, plan.splits, training, {1: plan.splits[1].test})


def test_given_splits_that_share_people_are_refused_unless_declared(rooms, plan_of):
    rooms["hall"] |= {"test": "05", "dev": "06"}
    rooms["booth"] |= {"test": "07", "dev": "06"}
    with pytest.raises(eartune.InputError, match=r"05 is in train of booth .* test of hall"):
        plan_of(**rooms)
    for key, is_dependent in (("speaker_dependent", True), ("local_speaker_ids", False)):
        plan = plan_of(**{name: room | {key: True} for name, room in rooms.items()})
        assert [split.speaker_dependent for split in plan.splits] == [is_dependent] * 2


def test_a_study_of_the_first_release_keeps_its_separate_splits_and_is_marked(
    rooms, plan_of, tmp_path
):
    alone = [plan_of(**{name: room}).splits[0] for name, room in rooms.items()]
    with pytest.raises(eartune.InputError, match="new name"):
        plan_of(**rooms)
    study = eartune.Study(task="mood", corpora=rooms)
    _, _, splits = read_and_split(study, Home.at(tmp_path / "home"), ["calm", "loud"])
    assert [split.test.tolist() for split in splits] == [split.test.tolist() for split in alone]
    assert all(split.speaker_dependent for split in splits)


def test_given_splits_that_share_rows_are_always_refused(rows, source, plan_of):
    first = source(rows, test="01", speaker_dependent=True)
    second = source(rows, "copy.csv", test="02", speaker_dependent=True)
    with pytest.raises(eartune.InputError, match=r"same example is in train of b .* test of a"):
        plan_of(a=first, b=second)


def test_equal_ids_in_other_files_are_reported_but_tie_nothing(rows, source, plan_of, tmp_path):
    others = rows.assign(f0=rows.f0 + 1)[rows.speaker > "02"]
    corpora = {"a": source(rows, test="03"), "b": source(others, "b.csv", test="04")}
    checked = eartune.check(eartune.Study(task="mood", corpora=corpora), home=tmp_path / "home")
    assert "ids 03, 04, 05" in dict(checked.findings)["equal-speaker-ids"]


def test_coarse_rows_that_are_equal_by_chance_tie_nothing(rows, source, plan_of):
    ratings = rows.round().assign(f0=0)
    plan = plan_of(a=source(ratings, test="01"), b=source(ratings, "b.csv", test="02"))
    assert [split.grouping.relatives for split in plan.splits] == [{"a"}, {"b"}]


@pytest.fixture
def declared(rows):
    return rows.assign(split=np.repeat(["train", "dev", "test"], [96, 24, 24]))


def test_declared_train_rows_never_become_a_test_part(declared, source, plan_of):
    (split,) = plan_of(c=source(declared, where={"split": ["train", "dev"]})).splits
    assert (len(split.train), len(split.dev), len(split.test)) == (96, 24, 0)
    (split,) = plan_of(c=source(declared, where={"split": "train"})).splits
    assert (len(split.train_and_dev), len(split.test)) == (96, 0)


def test_a_test_part_that_the_first_release_drew_from_train_stays(
    declared, source, plan_of, tmp_path
):
    drawn = {f"{number:02}": "train" for number in range(1, 9)} | {"02": "dev", "07": "test"}
    Home.at(tmp_path / "home").write(f"splits/{file_name('c')}.json", drawn)
    for _ in range(2):
        plan = plan_of(c=source(declared, where={"split": "train"}))
        assert part_values(plan, "speaker", "test") == {"07"}
        assert plan.splits[0].test_from_train


@pytest.mark.parametrize("keys", [{}, {"test": ["09", "10"]}])
def test_a_spreadsheet_that_drops_zeros_changes_no_part_or_fold(rows, source, plan_of, keys):
    before = plan_of(c=source(rows, **keys))
    after = plan_of(c=source(rows.astype({"speaker": int}), **keys))
    assert part_values(after, "id", "test") == part_values(before, "id", "test")
    assert after.corpora[0].examples["key"].equals(before.corpora[0].examples["key"])
    assert [held.tolist() for _, held in after.folds[0]] == [
        held.tolist() for _, held in before.folds[0]
    ]


@pytest.fixture(scope="module")
def table_model(tmp_path_factory, searched_home):
    """A model of a table with its own headers, three classes, and rows without any features."""
    folder = tmp_path_factory.mktemp("table")
    random = np.random.default_rng(1)
    labels = np.tile([0, 1, 2], 40)
    table = pd.DataFrame(random.normal(size=(120, 4)) + 2 * np.eye(4)[labels]).add_prefix("f")
    table.iloc[[0, 119]] = np.nan
    table = table.assign(
        who=[f"{row // 12 + 1:02}" for row in range(120)],
        mood=np.array(["calm", "loud", "truth"])[labels],
        split=np.repeat(["train", "dev", "test"], [72, 24, 24]),
    )
    table.to_csv(folder / "named.csv", index=False)
    table.drop(columns="who").to_csv(folder / "bare.csv", index=False)
    home = shutil.copytree(searched_home, folder / "mlruns")
    for name, columns in (("named", {"speaker": "who"}), ("bare", {})):
        corpus = {"table": folder / f"{name}.csv", "feature_columns": ["f?"]}
        corpus["columns"] = columns | {"label": "mood"}
        study = eartune.Study(name=name, task="mood", corpora={name: corpus}, trials=1)
        eartune.run_study(study, home=home, workers=1)
    return folder, table


@pytest.fixture
def project(table_model, tmp_path, monkeypatch):
    """The models' table, in a copy of their project that is the current folder."""
    folder, table = table_model
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "project"))
    monkeypatch.delenv("EARTUNE_HOME")
    return table.copy()


@pytest.mark.parametrize("is_first_release", [False, True])
def test_used_rows_are_recognised_without_their_speaker_column(project, is_first_release):
    model = eartune.load_model("named.mood")
    if is_first_release:
        model.classifier.record.used_rows = None
    project.drop(columns="who").iloc[[5, 100]].to_csv("other.csv", index=False)
    with pytest.raises(eartune.InputError, match=r"1 problem:\n  row 2 .* trained or tuned"):
        eartune.evaluate(model, "other.csv", columns={"speaker": ""})


def test_a_file_is_never_read_without_the_studys_columns(project):
    known_speakers = project.assign(f0=project.f0 + 1).rename(columns={"mood": "label"})
    known_speakers.iloc[1:20].to_csv("other.csv", index=False)
    with pytest.raises(eartune.InputError, match="--columns"):
        eartune.evaluate("named.mood", "other.csv")
    with pytest.raises(eartune.InputError, match="tuned on speaker 01, 02"):
        eartune.evaluate("named.mood", "other.csv", columns="label=label")


def test_rows_without_features_are_no_copies_of_each_other(project):
    result = eartune.evaluate("bare.mood")
    assert result.corpus.examples["row"].tolist() == list(range(98, 122))


def test_evaluate_follows_the_test_part_and_says_so_in_its_json(project, cli):
    added = project.iloc[[1, 2, 3, 4]].assign(f0=[5, 6, 7, 8], split="test")
    added["who"] = ["9", "11", "11", "1"]
    edited = pd.concat([project.drop(index=100).astype({"who": int}), added])
    edited.to_csv("named.csv", index=False)
    result = json.loads(cli("evaluate", "named.mood", "--json")[1])
    assert (result["n"], result["speakers"], result["speaker_dependent"]) == (26, 3, False)
    notes = " ".join(result["notes"])
    assert "1 of the examples have changed or gone" in notes
    assert "3 test examples are new" in notes
    assert "1 examples that are now in the test part are left out" in notes


def test_other_labels_are_mapped_and_the_model_decides_among_the_given_classes(project, cli):
    others = project.dropna().assign(f2=project.f2 + 2, who="x" + project.who)
    others["mood"] = others.mood.replace({"calm": "Quiet", "truth": "odd"})
    others.to_csv("other.csv", index=False)
    assert "--labels" in cli("evaluate", "named.mood", "other.csv")[2]

    mapped = ["evaluate", "named.mood", "other.csv", "--labels", "quiet=calm"]
    assert cli(*mapped, "--labels", "odd=truth", "--output", "all.csv")[0] == 0
    status, text, _ = cli(*mapped, "--classes", "loud,calm", "--json")
    result = json.loads(text)
    written = pd.read_csv("all.csv")
    assert list(written) == ["row", "speaker", "fold", "truth", "label", "calm", "loud", "p(truth)"]
    assert written.speaker.tolist() == others.who.tolist()
    written = written[written.truth != "truth"]
    assert (written.label == "truth").any()
    expected = pd.crosstab(written.truth, written[["calm", "loud"]].idxmax(axis=1))
    assert (status, result["labels"]) == (0, ["calm", "loud"])
    assert result["confusion"] == expected.to_numpy().tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--classes", "calm"], "two or more"),
        (["--classes", "calm,lood"], "did you mean loud"),
        (["--labels", "calm=loud"], "none is named"),
        (["bare.csv", "--labels", "calm"], "pairs such as"),
        (["--output", "bare.csv"], "already exists"),
    ],
)
def test_bad_options_of_evaluate_are_explained(project, cli, words, message):
    status, _, errors = cli("evaluate", "bare.mood", *words)
    assert status == 2
    assert message in errors


def test_a_study_without_a_test_part_runs_and_keeps_its_findings(project):
    project[project.split != "test"].to_csv("untested.csv", index=False)
    columns = {"label": "mood", "speaker": "who"}
    corpus = {"table": "untested.csv", "feature_columns": ["f?"], "columns": columns}
    study = eartune.Study(name="untested", task="mood", corpora={"c": corpus}, trials=1)
    eartune.run_study(study, workers=1)
    assert "no-test-part" in dict(eartune.load_model("c.mood").classifier.record.findings)
    with pytest.raises(eartune.InputError, match="c has no test part: name a manifest"):
        eartune.evaluate("c.mood")
