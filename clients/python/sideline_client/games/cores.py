"""How many cores this process may really use. A container is often allowed few of those that it sees."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(int(min([seen, *_quotas(root)])), 1)


def _quotas(root: Path) -> Iterator[float]:
    """Of Linux's control groups, in both versions. A group's ancestors bind it too."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = PurePosixPath(path.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # no quota is no file, "max" or -1
                quota, period = map(int, b" ".join((folder / name).read_bytes() for name in names).split())
                if quota > 0:
                    yield quota / period
