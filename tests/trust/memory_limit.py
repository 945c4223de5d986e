"""Limits a service's memory with a child of this process's cgroup, or with an rlimit if it cannot create one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class MemoryLimit:
    kind: str
    # The command prefix that applies the limit.
    wrapper: tuple[str, ...]


def _find_own_cgroup() -> tuple[Path, str]:
    """Returns the directory of this process's memory cgroup, and the name of its limit file."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in groups:
        return Path(f"/sys/fs/cgroup/memory{groups['memory']}"), "memory.limit_in_bytes"
    return Path(f"/sys/fs/cgroup{groups.get('', '')}"), "memory.max"


def _remove_cgroup(group: Path) -> None:
    """Retries, because a process that has just exited can remain in its cgroup briefly."""
    for _ in range(100):
        with suppress(OSError):
            return group.rmdir()
        time.sleep(0.02)
    return group.rmdir()


@contextmanager
def limit_memory(limit_bytes: int, *, try_cgroup: bool) -> Iterator[MemoryLimit]:
    parent, limit_file = _find_own_cgroup()
    group = parent / f"lastcall-trust-{os.getpid()}"
    if try_cgroup and (parent / "cgroup.procs").exists():
        with suppress(OSError):
            group.mkdir()
    try:
        if (group / limit_file).exists():
            (group / limit_file).write_text(str(limit_bytes))
            yield MemoryLimit("cgroup", ("sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")))
        else:
            # RLIMIT_DATA counts each thread's whole stack, including pages that are never used.
            yield MemoryLimit("rlimit", ("prlimit", f"--data={limit_bytes}", f"--stack={512 << 10}", "--"))
    finally:
        if group.exists():
            _remove_cgroup(group)
