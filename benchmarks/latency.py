"""How long an answer takes: from a cold start, and for a clip of 3 s on one core.

`cold` trains each family with its default features on a few clips of EmoDB, pulls the model, and
times `eartune predict` of one clip in new processes, each with an empty cache and no model hub.

`clip` times a model of whisper-small's layers 3 to 7, such as the default champion, through
`Model.predict` and as an exported file. With `--peer`, a Python that has PyTorch, transformers,
scikit-learn, pandas and soundfile, it also times the same layers there, unpadded and in float32.

Usage: python benchmarks/latency.py cold EMODB_MANIFEST [--models ridge lstm] [--rounds 5]
       OMP_NUM_THREADS=1 python benchmarks/latency.py clip EMODB_MANIFEST MODEL [--peer PYTHON]
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import soundfile
from processes import run, seconds

RATE = 16_000
CLIP_SECONDS = 3
FAMILIES = ["auto", "ridge", "svm", "dnn", "lstm", "e2e", "attention", "finetune", "text-cnn"]
WITHOUT_EPOCHS = ("ridge", "svm")


def speech_clip(manifest):
    """3 s from the middle of a long utterance, so that trimming leaves nearly all of it."""
    for file in pd.read_csv(manifest)["file"]:
        samples, _ = soundfile.read(manifest.parent / file, dtype="float32")
        if len(samples) > (CLIP_SECONDS + 1) * RATE:
            return samples[RATE // 2 :][: CLIP_SECONDS * RATE]
    sys.exit(f"{manifest} has no clip of over {CLIP_SECONDS + 1} s")


def small_corpus(manifest, folder):
    """One clip of each speaker and class. The codes in a clip's name stand in for its words."""
    rows = pd.read_csv(manifest, dtype=str).groupby(["speaker", "label"]).head(1)
    rows["text"] = [" ".join(Path(file).stem) for file in rows["file"]]
    rows["file"] = [manifest.parent / file for file in rows["file"]]
    rows[["file", "speaker", "label", "text"]].to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def pulled_model(family, corpus, folder):
    import eartune

    study = eartune.Study(
        name=family,
        task=family,
        corpora={"emodb": {"manifest": corpus}},
        model=family,
        trials=4 if family == "auto" else 1,
        space={} if family in WITHOUT_EPOCHS else {"epochs": 1},
    )
    eartune.run_study(study, home=folder / "home", workers=1)
    return eartune.pull(f"emodb.{family}", folder / family, home=folder / "home")


def cold_start(model, example, *options):
    """The wall and CPU seconds of one `eartune predict`."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"EARTUNE_CACHE": empty, "HF_HOME": empty, "HF_HUB_OFFLINE": "1"}
        # pip compiles what it installs, and an editable install does so on its first run.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, *options, "predict", model, example]
        wall = seconds(run, *command, env=environment)
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def cold(arguments, folder):
    corpus = small_corpus(arguments.manifest, folder)
    soundfile.write(folder / "clip.wav", speech_clip(arguments.manifest), RATE)
    without_tensorflow = (
        "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None;"
        "from eartune.cli import main; main()"
    )
    (folder / "words.csv").write_text("text\n0 3 a 0 1 F a\n")
    for family in arguments.models:
        model = pulled_model(family, corpus, folder)
        example = folder / ("words.csv" if family == "text-cnn" else "clip.wav")
        cold_start(model, example, "-c", without_tensorflow)
        timings = [cold_start(model, example, "-m", "eartune") for _ in range(arguments.rounds)]
        wall, cpu = map(median, zip(*timings, strict=True))
        print(f"{family}: {wall:.2f} s, {cpu:.2f} CPU s, without TensorFlow", flush=True)


def report(name, answer, samples, rounds):
    answer(samples)
    timings = []
    for _ in range(rounds):
        start = time.process_time()
        answer(samples)
        timings.append(time.process_time() - start)
    cost = median(timings)
    print(f"{name}: {1000 * cost:.0f} CPU ms, {cost / CLIP_SECONDS:.3f} of the clip's length")


def clip(arguments, folder):
    import eartune
    from eartune.features.graphs.runtime import new_session

    samples = speech_clip(arguments.manifest)
    model = eartune.load_model(arguments.model)
    session = new_session(eartune.export(model, folder / "model.onnx").path)
    report("predict", lambda audio: model.predict(audio, RATE), samples, arguments.rounds)
    report("export", lambda audio: session.run(None, {"audio": audio}), samples, arguments.rounds)
    if arguments.peer:
        print(run(arguments.peer, __file__, "peer", arguments.manifest), end="")


def peer(arguments, folder):
    from encoder_speed import transformers_engine
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    samples = speech_clip(arguments.manifest)
    extract = transformers_engine()
    # The head's weights do not change its speed, so it is fitted on random numbers.
    vectors = np.random.default_rng(0).normal(size=(70, extract(samples).size))
    head = make_pipeline(StandardScaler(), LogisticRegression()).fit(vectors, np.arange(70) % 7)

    def answer(audio):
        return head.predict_proba(extract(audio).reshape(1, -1))

    report("transformers", answer, samples, arguments.rounds)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["cold", "clip", "peer"])
    parser.add_argument("manifest", type=lambda text: Path(text).absolute())
    parser.add_argument("model", nargs="?")
    parser.add_argument("--models", nargs="+", default=FAMILIES)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--peer")
    parser.add_argument("--keep", type=Path, help="a new folder in which the models stay")
    arguments = parser.parse_args()
    if arguments.what != "cold" and os.environ.get("OMP_NUM_THREADS") != "1":
        sys.exit("Set OMP_NUM_THREADS=1, so that every engine runs on one core.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        {"cold": cold, "clip": clip, "peer": peer}[arguments.what](arguments, folder)


if __name__ == "__main__":
    main()
