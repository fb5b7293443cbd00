"""Each worker's private memory while an LSTM trains on a large synthetic corpus of descriptors.

    python benchmarks/large_corpus.py [--hours 100] [--workers 2]

It needs Linux, and 187 MB of temporary space an hour. The descriptors are written straight into
the cache, and the audio files are empty, since a warm start reads none.
"""

import argparse
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from rig import project, write_study

import eartune
from eartune.data_io.corpora.memory import ClipFacts, ClipMemory, clip_stamps
from eartune.data_io.corpus import Clip
from eartune.features.cache import Store, cache_folder
from eartune.features.sets import extractor_class

FEATURES, CLIP_SECONDS, SPEAKERS = "compare-lld", 5, 100


def write_corpus(folder: Path, hours: float) -> None:
    extractor, random = extractor_class(FEATURES)(), np.random.default_rng(0)
    store, frames = Store.of(extractor, FEATURES), CLIP_SECONDS * 100
    noise = random.standard_normal((200 * frames, len(extractor.names(FEATURES))), np.float32)
    clips, facts, rows = [], [], ["file,label,speaker"]
    for number in range(round(hours * 3600 / CLIP_SECONDS)):
        label, first = number // SPEAKERS % 2, random.integers(len(noise) - frames)
        store.append("synthetic", f"{number:032x}", noise[first : first + frames] + 0.05 * label)
        (folder / f"{number}.wav").touch()
        clips.append(Clip(str(folder / f"{number}.wav")))
        facts.append(ClipFacts(f"{number:032x}", CLIP_SECONDS, -20, 0, 16_000))
        rows.append(f"{number}.wav,class{label},s{number % SPEAKERS}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    ClipMemory(cache_folder()).remember(dict(zip(clip_stamps(clips), facts, strict=True)))


def private_bytes(process: psutil.Process) -> int:
    """Without the mapped cache, whose pages are shared and can be dropped."""
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return 1024 * int(found[1])
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=100)
    parser.add_argument("--workers", type=int, default=2)
    options, peaks, me = parser.parse_args(), dict[psutil.Process, int](), psutil.Process()
    with project(speakers=0) as folder, ThreadPoolExecutor() as threads:
        write_corpus(folder, options.hours)
        print(f"{eartune.cached_sets()[0].bytes / 1e9:.1f} GB of descriptors", flush=True)
        space = {"epochs": 1, "width": 16, "window": 2.0, "mixup_k": 0, "stride": 10}
        study = write_study(folder, "large", model="lstm", space=space, trials=options.workers)
        search = threads.submit(eartune.run_study, study, workers=options.workers)
        while not search.done():
            with suppress(psutil.NoSuchProcess):
                workers = (
                    child for child in me.children() if "popen_loky" in " ".join(child.cmdline())
                )
                for process in (me, *workers):
                    peaks[process] = max(peaks.get(process, 0), private_bytes(process))
            time.sleep(0.1)
        result = search.result()
    print(f"Dev UAR {result.best.dev:.3f} after one epoch, in {result.seconds:.0f} s")
    for process, peak in peaks.items():
        print(
            f"{'coordinator' if process == me else 'worker'}: {peak / 1e9:.2f} GB private at most"
        )


if __name__ == "__main__":
    main()
