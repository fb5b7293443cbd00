"""Running an ONNX file on the GPU where there is one, and otherwise on this process's cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from eartune.data_io.errors import EartuneError, InputError

GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
# A session holds its weights, so a process that meets many encoders keeps only the latest.
MOST_SESSIONS = 4
FATAL_ONLY = 4


def new_session(model: Path | bytes, *, threads: int | None = None) -> Any:
    """A session for an ONNX file or its content, by default on all of `thread_count()`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or thread_count()
    # Idle threads would otherwise spin, and take the cores from whatever runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Clips differ in length, so a plan of memory for one of them would seldom be used again.
    options.enable_mem_pattern = False
    # Every error is raised too, so logging it would print it twice.
    options.log_severity_level = FATAL_ONLY
    gpus = [name for name in GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(model, options, providers=[*gpus, "CPUExecutionProvider"])


@lru_cache(maxsize=MOST_SESSIONS)
def shared_session(path: Path, version: str) -> Any:
    """This process's session for a file. `version` tells a rewritten file from the old one."""
    return new_session(path)


def thread_count() -> int:
    """`OMP_NUM_THREADS`, which is 1 in a worker, or else the cores that this process may use."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal():
        return int(limit)
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def explained_failures(explanation: str) -> Iterator[None]:
    """Report what goes wrong with a user's model as bad input."""
    try:
        yield
    except (EartuneError, OSError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise InputError(f"{explanation}: {error}") from error
