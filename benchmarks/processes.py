"""Running a command that is being measured."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def run(*command, **options):
    """What the command printed. If it fails, so does the benchmark."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-3000:])
    return done.stdout


def seconds(job, *arguments, **options):
    started = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - started


def watch(process):
    """Wait for it, and give the CPU seconds and peak MB of it and its workers, by process id."""
    cpu, peak = {}, {}
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for own in [process, *process.children(recursive=True)]:
                cpu[own.pid] = sum(own.cpu_times()[:2])
                peak[own.pid] = max(peak.get(own.pid, 0), own.memory_info().rss / 1e6)
        time.sleep(0.1)
    return cpu, peak
