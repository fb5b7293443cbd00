"""Runs the manual's examples, and makes the synthetic files that they name."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from encoders import REFERENCES
from manual_pages import ROOT, blocks, eartune_arguments, shell_lines
from praatio import textgrid

import eartune
from eartune.cli import app
from eartune.data_io.synthetic import addressee, dialogues

NOT_RUN = {
    "It serves until it is stopped.": r"eartune (ui|serve)\b",
    "It needs a cluster.": r"--scheduler|scheduler=",
    "It needs a microphone.": r"arecord",
    "It needs a real corpus.": r" examples/| data/",
    "It needs PyTorch and a download.": r"transformers",
    "It needs a new environment.": r"pip install .*&&",
}
EMODB_SPEAKERS = ["03", "08", "09", "10", "11", "12", "13", "14", "15", "16"]
EMODB_TAKES = ["a01Fa", "a01Wa", "a02Fa", "a02Wa"]
CACHED_SETTINGS = {"compare": {"normalise_level": True}}
"""With these, a study reuses the features that the tutorial extracted."""


def is_run(example):
    return not any(re.search(pattern, example) for pattern in NOT_RUN.values())


def examples(page):
    """The blocks that are run: Python, shell that calls Eartune, and studies with a file name."""
    found = []
    for block in blocks(page):
        if block.language == "sh":
            is_example = any(map(_calls_eartune, shell_lines(block.text)))
        elif block.language == "yaml":
            is_example = _file_name(block.text) is not None
        else:
            is_example = block.language == "python" and is_run(block.text)
        if is_example:
            found.append(block)
    return found


def run_page(page, names):
    """Run a page's examples in order, in the current folder. Its Python starts with `names`."""
    names = {"eartune": eartune, **names}
    for language, text in examples(page):
        if language == "yaml":
            Path(_file_name(text)).write_text(_shortened(text), encoding="utf-8")
        elif language == "python":
            exec(compile(_shortened(text), f"an example in {page.name}", "exec"), names)
        else:
            _run_shell(_shortened(text))


def _calls_eartune(line):
    return is_run(line) and eartune_arguments(line) is not None


def _file_name(study):
    match = re.match(r"# ([\w-]+\.yaml)\n", study)
    return match[1] if match else None


def _shortened(text):
    """The same work on the smallest scale. A study that `init` wrote gains a number of trials."""
    text = re.sub(r"(?m)(?:^# )?\b((?:trials|epochs)(?:=| |: ))\d+", r"\g<1>1", text)
    text = re.sub(r"(--windows [\d.]+)\S*", r"\1", text)
    return re.sub(r"\b((?:repeats|permutations|seeds)[= ])\d+", r"\g<1>2", text)


def _run_shell(script):
    with pytest.MonkeyPatch.context() as patch:
        for line in shell_lines(script):
            if line.startswith("cd "):
                patch.chdir(line.removeprefix("cd "))
            elif _calls_eartune(line):
                _run_command(eartune_arguments(line))


def _run_command(arguments):
    is_init = arguments[0] == "init"
    if is_init:
        # The project may already have its study, and no test may wait for the default encoder.
        arguments = [*arguments, "--force", "--no-embeddings"]
    with pytest.raises(SystemExit) as stop:
        app(arguments, prog_name="eartune")
    assert not stop.value.code, arguments
    if is_init:
        study = Path("study.yaml")
        study.write_text(_shortened(study.read_text(encoding="utf-8")), encoding="utf-8")


def write_emodb(folder):
    """Synthetic clips of two classes, under the names of EmoDB's happy and angry ones."""
    manifest = addressee.write_corpus(folder, speakers=len(EMODB_SPEAKERS), clips=len(EMODB_TAKES))
    names = [f"{speaker}{take}.wav" for speaker in EMODB_SPEAKERS for take in EMODB_TAKES]
    for file, name in zip(pd.read_csv(manifest)["file"], names, strict=True):
        (folder / file).rename(folder / name)
    manifest.unlink()
    (folder / "audio").rmdir()


def add_common_files():
    """Add to the tutorial's project what several pages name."""
    clips = _emodb_rows()
    clips.to_csv("manifest.csv", index=False)
    for name in ("clip.wav", "call.wav"):
        shutil.copy(clips["file"][0], name)
    Path("clips").mkdir()
    for file in clips["file"]:
        shutil.copy(file, "clips")


def _emodb_rows():
    return pd.read_csv("emodb.csv", dtype=str)


def _speech(clip_count):
    return np.concatenate([soundfile.read(file)[0] for file in _emodb_rows()["file"][:clip_count]])


def _write_other_corpus(speakers):
    manifest = addressee.write_corpus(Path("other"), speakers=speakers, clips=2, seed=1)
    clips = pd.read_csv(manifest).replace({"human": "happiness", "machine": "anger"})
    clips.assign(file="other/" + clips["file"]).to_csv("other.csv", index=False)


def _search(**settings):
    eartune.run_study(eartune.Study(**{"model": "ridge", "trials": 1, "folds": 1} | settings))


def _add_champion(**settings):
    """Give the tutorial's model a new champion."""
    _search(name="third", task="emotion", corpora={"emodb": {"manifest": "emodb.csv"}}, **settings)
    eartune.promote("emodb.emotion/3")


def for_readme():
    clips = _emodb_rows()
    clips["file"] = clips["file"].str.removeprefix("emodb/")
    clips.to_csv("emodb/manifest.csv", index=False)


def for_importing():
    Path("manifest.csv").unlink()
    for row in _emodb_rows().itertuples():
        folder = Path("recordings", row.label)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.file, folder / f"{row.speaker}_{row.label}_{row.statement}.wav")
    for folder in ("annotations", "media"):
        Path(folder).mkdir()
    shutil.copy("clip.wav", "media/visit.wav")
    grid = textgrid.Textgrid()
    for tier, label in (("xds@mother", "child"), ("emotion", "joy")):
        grid.addTier(textgrid.IntervalTier(tier, [(0.1, 0.8, label)], 0, 0.9))
    grid.save("annotations/visit.TextGrid", "long_textgrid", includeBlankSpaces=True)


def for_challenge():
    clips = _emodb_rows()
    is_test = clips["speaker"].isin(EMODB_SPEAKERS[:2])
    clips["split"] = np.where(is_test, "test", "train")
    clips.loc[is_test, "label"] = "?"
    clips.to_csv("labels.csv", index=False)


def for_alignment():
    pytest.importorskip("pocketsphinx")
    shutil.copy(ROOT / "tests/data_io/alignment/synthetic_call/caller.flac", ".")
    Path("recordings.csv").write_text("dialogue,speaker,file\n1,caller,caller.flac\n")
    Path("transcripts.csv").write_text("dialogue,speaker,start,end,text\n1,caller,0.3,1.3,hello\n")


def for_experiments():
    _write_other_corpus(speakers=6)
    Path("study.yaml").write_text(
        """
        task: emotion
        corpora:
          emodb: {manifest: emodb.csv}
          other: {manifest: other.csv}
        model: auto
        features: compare
        extractors: {compare: {normalise_level: true}}
        trials: 1
        folds: 1
        space: {epochs: 1}
        experiment: {folds: 2, mixup: false}
        """
    )


def for_evaluation():
    _write_other_corpus(speakers=2)


def for_predicting():
    speech = _speech(4)
    soundfile.write("meeting.flac", speech, addressee.RATE)

    clips = _emodb_rows()
    clips.assign(label=clips["gender"]).to_csv("clinic.csv", index=False)
    corpora = {"clinic": {"manifest": "clinic.csv"}}
    _search(
        name="clinic",
        task="diagnosis",
        corpora=corpora,
        decide_by="speaker",
        extractors=CACHED_SETTINGS,
    )
    shutil.copy(clips["file"][0], "vowel-a.wav")
    shutil.copy(clips["file"][1], "vowel-i.wav")

    dialogues.write_corpus(Path("calls"), dialogues=5, overlaps=6)
    tables = {name: f"calls/{name}.csv" for name in ("overlaps", "words", "recordings")}
    _search(name="calls", task="competitiveness", corpora={"calls": tables})
    shutil.copy("calls/audio/call001.wav", "call.wav")
    words = pd.read_csv(tables["words"]).query("dialogue == 'call001'")
    words.assign(dialogue="call").to_csv("words.csv", index=False)
    return {"samples": speech}


def for_adaptation():
    _write_other_corpus(speakers=4)
    corpora = {name: {"manifest": f"{name}.csv"} for name in ("emodb", "other")}
    _search(name="both", task="emotion", corpora=corpora, extractors=CACHED_SETTINGS)
    Path("clips").rename("clinic")
    shutil.copy("clip.wav", "clinic/new.wav")


def for_live_audio():
    return {"microphone": np.array_split(_speech(4), 20)}


def for_explaining():
    """The few features of eGeMAPS are quicker to explain than ComParE's."""
    _add_champion(features="egemaps")


def for_export():
    """A model on an encoder takes the samples themselves. This encoder has random weights."""
    encoder = {"model": str(REFERENCES / "wav2vec2")}
    _add_champion(features="embeddings", extractors={"embeddings": encoder})


PREPARATIONS = {
    "README.md": for_readme,
    "importing.md": for_importing,
    "targets.md": for_challenge,
    "overlaps.md": for_alignment,
    "experiments.md": for_experiments,
    "evaluation.md": for_evaluation,
    "deployment.md": for_predicting,
    "adaptation.md": for_adaptation,
    "live.md": for_live_audio,
    "explaining.md": for_explaining,
    "export.md": for_export,
}
"""Each makes the files that only its page names, and returns any Python names that it assumes."""
