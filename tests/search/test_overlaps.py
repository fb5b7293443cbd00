import eartune
from eartune.data_io.synthetic import dialogues


def test_sound_and_words_together_beat_each_alone(tmp_path, home):
    folder = dialogues.write_corpus(tmp_path / "calls", dialogues=15)
    files = {name: folder / f"{name}.csv" for name in ("overlaps", "words", "recordings")}
    study = eartune.Study(task="competitiveness", corpora={"calls": files}, trials=6, folds=1)
    rows = eartune.run_experiment("ablation", study, home=home, workers=1).rows
    uar = {row["features"]: row["uar"] for row in rows}
    assert uar["overlap-acoustic+ngrams"] > max(uar["overlap-acoustic"], uar["ngrams"]) + 0.05
