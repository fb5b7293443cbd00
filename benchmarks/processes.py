"""Running a command that is being measured."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import psutil

SAMPLE_SECONDS = 0.1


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


def usage(process, *, with_parent=True):
    """The CPU seconds and the resident MB of a process and of each of its workers, by their ids."""
    found = {}
    with suppress(psutil.NoSuchProcess):
        members = process.children(recursive=True)
        for member in [process, *members] if with_parent else members:
            with suppress(psutil.NoSuchProcess):
                found[member.pid] = (sum(member.cpu_times()[:2]), member.memory_info().rss / 1e6)
    return found


def watch(process):
    """Wait for it, and give the CPU seconds and peak MB of it and its workers, by process id."""
    cpu = {}
    peak = {}
    while process.poll() is None:
        for pid, (cpu_seconds, megabytes) in usage(process).items():
            cpu[pid] = cpu_seconds
            peak[pid] = max(peak.get(pid, 0), megabytes)
        time.sleep(SAMPLE_SECONDS)
    return cpu, peak


@contextmanager
def memory_samples(*, with_parent):
    """Yields a list that fills with the total MB of this process's children, or of it too."""
    totals = []
    has_ended = threading.Event()

    def sample():
        members = usage(psutil.Process(), with_parent=with_parent).values()
        totals.append(sum(megabytes for _, megabytes in members))

    def keep_sampling():
        while not has_ended.wait(SAMPLE_SECONDS):
            sample()

    sample()
    sampler = threading.Thread(target=keep_sampling)
    sampler.start()
    try:
        yield totals
        sample()
    finally:
        has_ended.set()
        sampler.join()


def wait_until_idle(process):
    """Return once a process and its workers have used next to no CPU time for a second."""
    before = -1.0
    while True:
        now = sum(cpu_seconds for cpu_seconds, _ in usage(process).values())
        if now - before < 0.05:
            return
        before = now
        time.sleep(1)
