"""openSMILE's feature sets: functionals and descriptors from one pass over a clip."""

import hashlib
import importlib.metadata
import importlib.util
import locale
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from eartune.data_io.corpus import Floats
from eartune.data_io.errors import InputError
from eartune.features.extractor import Extractor

# Found without importing the package, which a warm start never needs.
STOCK = Path(str(importlib.util.find_spec("opensmile").origin)).parent / "core" / "config"  # type: ignore[union-attr]
# Shorter clips give some functionals no frame at all, so they are padded with silence.
SHORTEST_SECONDS = 0.1


class SmileExtractor(Extractor):
    """An openSMILE configuration; each feature set joins the columns of some of its levels."""

    config: ClassVar[Path]
    levels: ClassVar[Mapping[str, tuple[str, ...]]]
    widths: ClassVar[Mapping[str, int]] = {}
    """The columns in each set, where they are known without starting openSMILE."""
    licence = "openSMILE's licence allows research only, and extends to models made with it."

    def version(self) -> str:
        digest = hashlib.sha256(self.config.read_bytes()).hexdigest()[:12]
        return f"opensmile {importlib.metadata.version('opensmile')} {digest}"

    def names(self, feature_set: str) -> list[str]:
        return list(_names(self.config, self.levels[feature_set], self.sample_rate))

    def width(self, feature_set: str) -> int:
        return self.widths.get(feature_set) or super().width(feature_set)

    def cpu_seconds(self) -> float:
        return 0.013

    def extract(self, signal: Floats) -> dict[str, Floats]:
        shortfall = max(round(SHORTEST_SECONDS * self.sample_rate) - len(signal), 0)
        # openSMILE reads 16 bits, in which a sample of +1.0 would wrap round.
        samples = np.pad(signal * 32768, (0, shortfall)).clip(-32768, 32767).astype(np.int16)
        levels = [level for levels in self.levels.values() for level in levels]
        with tempfile.TemporaryDirectory() as folder:
            # A file sink gives the same bits as an external one in two thirds of the time: the
            # latter spends longer looking up 6373 names than on a second of speech.
            with _pipeline(self.config, levels, self.sample_rate, Path(folder), dump=True) as smile:
                smile.external_audio_source_write_data("extsource", samples.tobytes())
                smile.external_audio_source_set_eoi("extsource")
                smile.run()
            dumps = {level: _read_dump(Path(folder, level)) for level in levels}
        return {
            name: _joined([dumps[level] for level in set_levels])
            for name, set_levels in self.levels.items()
        }


class Compare(SmileExtractor):
    """ComParE 2016: 6373 functionals, and 65 descriptors with their deltas."""

    vectors = ("compare",)
    frames = ("compare-lld",)
    config = STOCK / "compare" / "ComParE_2016.conf"
    levels: ClassVar = {"compare": ("func",), "compare-lld": ("lld", "lld_de")}
    widths: ClassVar = {"compare": 6373, "compare-lld": 130}


class Egemaps(SmileExtractor):
    """eGeMAPS v02: 88 functionals and 25 descriptors."""

    vectors = ("egemaps",)
    frames = ("egemaps-lld",)
    config = STOCK / "egemaps" / "v02" / "eGeMAPSv02.conf"
    levels: ClassVar = {"egemaps": ("func",), "egemaps-lld": ("lld",)}
    widths: ClassVar = {"egemaps": 88, "egemaps-lld": 25}


@contextmanager
def _pipeline(
    config: Path, levels: Sequence[str], rate: int, folder: Path, *, dump: bool
) -> Iterator[Any]:
    """openSMILE with a sink for each level: a file in `folder` if `dump`, or else in memory."""
    from opensmile.core.lib import OpenSMILE

    kind = "cDatadumpSink" if dump else "cExternalSink"
    lines = ["[componentInstances:cComponentManager]"]
    lines += [f"instance[{level}_sink].type = {kind}" for level in levels]
    dumps = {}
    for level in levels:
        lines += [f"[{level}_sink:{kind}]", f"reader.dmLevel = {level}"]
        if dump:
            # A path goes in as an option: in the file, its ; # or % would begin a comment.
            lines.append(f"filename = \\cm[{level}_dump{{?}}:where to write]")
            dumps[f"{level}_dump"] = folder / level
    (folder / "sinks.conf").write_text("\n".join(lines) + "\n")
    options = {
        **dumps,
        "source": STOCK / "shared" / "standard_external_wave_input.conf.inc",
        "sink": folder / "sinks.conf",
        "sampleRate": rate,
        "nBits": 16,
        "bufferModeRbConf": STOCK / "shared" / "BufferModeRb.conf.inc",
        "frameModeFunctionalsConf": STOCK / "shared" / "FrameModeFunctionals.conf.inc",
    }
    smile = OpenSMILE()
    try:
        _initialise(smile, config, options)
        yield smile
    finally:
        smile.free()


def _initialise(smile: Any, config: Path, options: Mapping[str, object]) -> None:
    """What `OpenSMILE.initialize` does, except that it refuses any path that is not ASCII.

    This is the only use of that class's private members. Every openSMILE test runs it.
    """
    from opensmile.core.lib import c_char_p_arr, smileapi

    arguments = c_char_p_arr([_native(str(item)) for pair in options.items() for item in pair])
    smile._smileobj = smileapi.smile_new()
    no_logging = (0, 0, 0, None)
    result = smileapi.smile_initialize(
        smile._smileobj, _native(str(config)), len(options), arguments, *no_logging
    )
    smile._check_smile_result(result)


def _native(text: str) -> bytes:
    """A path as a C library opens it: on Windows, in the ANSI code page."""
    if sys.platform != "win32":
        return os.fsencode(text)
    try:
        return text.encode(locale.getencoding())
    except UnicodeEncodeError as error:
        raise InputError(
            f"openSMILE cannot open a path with {text[error.start : error.end]!r} in it: move the "
            "Python environment and TEMP to folders with plain names"
        ) from error


@cache
def _names(config: Path, levels: tuple[str, ...], rate: int) -> tuple[str, ...]:
    with (
        tempfile.TemporaryDirectory() as folder,
        _pipeline(config, levels, rate, Path(folder), dump=False) as smile,
    ):
        return tuple(
            smile.external_sink_get_element_name(f"{level}_sink", column)
            for level in levels
            for column in range(smile.external_sink_get_num_elements(f"{level}_sink"))
        )


def _read_dump(path: Path) -> Floats:
    """A dump holds its column and row counts, then the rows."""
    counts, values = np.split(np.fromfile(path, np.float32), [2])
    if not len(values) or len(values) != counts.astype(int).prod():
        raise OSError(f"openSMILE could not write its output under {path.parents[1]}")
    columns, rows = counts.astype(int)
    return values.reshape(rows, columns)


def _joined(levels: Sequence[Floats]) -> Floats:
    """The levels' columns side by side, with zero for any value that is not finite."""
    # Deltas run two rows past their descriptors.
    rows = min(map(len, levels))
    joined = np.hstack([level[:rows] for level in levels])
    return np.nan_to_num(joined, copy=False, posinf=0, neginf=0)
