"""How much memory is free, within the limits of a container or a batch job.

Linux sets such limits through control groups. psutil reports only the whole machine's memory.
"""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil


class GroupLayout(NamedTuple):
    """Where one version of control groups keeps its figures on memory."""

    mount: str
    limit_file: str
    usage_file: str
    page_cache_keys: tuple[str, ...]
    """The lines of `memory.stat` that count cached files, which the kernel drops when it must."""


VERSION_1 = GroupLayout(
    mount="sys/fs/cgroup/memory",
    limit_file="memory.limit_in_bytes",
    usage_file="memory.usage_in_bytes",
    page_cache_keys=("total_active_file", "total_inactive_file"),
)
VERSION_2 = GroupLayout(
    mount="sys/fs/cgroup",
    limit_file="memory.max",
    usage_file="memory.current",
    page_cache_keys=("active_file", "inactive_file"),
)
FILE_SYSTEM_ROOT = Path("/")


def available_memory() -> int:
    """The bytes that this process and its children may still take."""
    amounts = [psutil.virtual_memory().available]
    for folder, layout in _control_groups():
        free = _free_in_group(folder, layout)
        if free is not None:
            amounts.append(free)
    return min(amounts)


def _control_groups() -> Iterator[tuple[Path, GroupLayout]]:
    """This process's group and each one above it, since all of their limits apply."""
    try:
        memberships = (FILE_SYSTEM_ROOT / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", maxsplit=2)
        if not controllers:
            layout = VERSION_2
        elif "memory" in controllers.split(","):
            layout = VERSION_1
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for ancestor in (group, *group.parents):
            yield FILE_SYSTEM_ROOT / layout.mount / ancestor, layout


def _free_in_group(folder: Path, layout: GroupLayout) -> int | None:
    """What is left under the group's limit, or None if it has none."""
    try:
        limit = (folder / layout.limit_file).read_text().strip()
        usage = int((folder / layout.usage_file).read_text())
    except OSError:
        # A container sees its own group at the mount point, and not under the group's path.
        return None
    if limit == "max":
        return None
    return max(int(limit) - usage + _page_cache(folder, layout), 0)


def _page_cache(folder: Path, layout: GroupLayout) -> int:
    try:
        lines = (folder / "memory.stat").read_text().splitlines()
    except OSError:
        return 0
    figures = (line.split() for line in lines)
    return sum(int(size) for key, size, *_ in figures if key in layout.page_cache_keys)
