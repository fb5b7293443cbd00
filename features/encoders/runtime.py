"""Running an ONNX file on the GPU where there is one, and otherwise on this process's cores."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
# A session holds its weights, so a process that meets many encoders keeps only the latest.
MOST_SESSIONS = 4


@lru_cache(maxsize=MOST_SESSIONS)
def open_session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    # Idle threads would otherwise spin, and take the cores from whatever runs next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Clips differ in length, so a plan of memory for one of them would never be used again.
    options.enable_mem_pattern = False
    gpus = [name for name in GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(path, options, providers=[*gpus, "CPUExecutionProvider"])


def thread_count() -> int:
    """`OMP_NUM_THREADS`, which is 1 in a worker, or else the cores that this process may use."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else int(cpu_count(only_physical_cores=True))
