"""Starts child processes in a minimal environment, and reads their resource usage."""

import ctypes
import os
import re
import resource
import select
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

from .errors import CheckError, SetupError

Redirection = int | IO[bytes] | None


def make_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns `settings` and PATH. The caller's other variables, such as service or proxy settings, are omitted."""
    return {"PATH": os.environ["PATH"], **settings}


def get_cpu_nanoseconds(pid: int) -> int:
    """Returns the user and system time of all threads. /proc has it only in clock ticks."""
    clock_id = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock_id)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime_ns(clock_id.value)


def list_process_tree(root_pid: int) -> list[int]:
    """Returns `root_pid` and its descendants."""
    children = defaultdict(list)
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # The process may have exited.
            parent_pid = int((directory / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children[parent_pid].append(int(directory.name))
    pids = [root_pid]
    for pid in pids:
        pids += children[pid]
    return pids


def wait_for_process_exit(pid: int, timeout_seconds: float) -> bool:
    """Blocks until the process exits, and does not reap it. Returns false after `timeout_seconds`."""
    with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(pid)) as pidfd:
        poller = select.poll()
        poller.register(pidfd, select.POLLIN)
        return bool(poller.poll(timeout_seconds * 1000))
    return True


class Process:
    """A child process that is killed and reaped at the end of a `with` block."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        settings: Mapping[str, str],
        *,
        stdout: Redirection = None,
        stderr: Redirection = None,
        inherited_descriptors: Sequence[int] = (),
    ) -> None:
        """`name` appears in error messages, and `settings` are environment variables."""
        self.name = name
        self._child = subprocess.Popen(
            command,
            env=make_environment(settings),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=inherited_descriptors,
        )
        self.pid = self._child.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._child:
            self._child.kill()

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def terminate(self) -> None:
        self._child.terminate()

    def wait_for_exit(self, timeout_seconds: float) -> int | None:
        """Blocks until the process exits. Returns its exit code, or None after `timeout_seconds`."""
        # Popen.wait polls when it has a timeout, which would distort a measurement of a few milliseconds.
        if self.is_running and not wait_for_process_exit(self.pid, timeout_seconds):
            return None
        return self._child.wait()

    def read_output(self, timeout_seconds: float | None = None) -> str:
        """Blocks until the process exits, and returns its stdout. Both stdout and stderr must be pipes.

        Raises CheckError if the exit code is not 0, or after `timeout_seconds`.
        """
        try:
            stdout, stderr = self._child.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired as error:
            raise CheckError(f"{self.name} did not exit within {timeout_seconds} s") from error
        if exit_code := self._child.returncode:
            raise CheckError(f"{self.name} exited with code {exit_code}: {stderr.decode(errors='replace').strip()}")
        return stdout.decode()

    def get_cpu_nanoseconds(self) -> int:
        return get_cpu_nanoseconds(self.pid)

    def get_resident_bytes(self) -> int:
        """Returns the exact resident set size. The value in /proc/PID/status is approximate."""
        rollup = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        return 1024 * sum(map(int, re.findall(r"^Rss: +(\d+)", rollup, re.MULTILINE)))

    def get_peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(re.findall(r"^VmHWM:\s+(\d+)", status, re.MULTILINE)[0])

    def count_descriptors(self) -> int:
        return sum(1 for _ in Path(f"/proc/{self.pid}/fd").iterdir())


def start_command(*command: str) -> Process:
    """Starts `command` with its output captured for `Process.read_output`."""
    return Process(command[0], command, {}, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def run_command(*command: str, timeout_seconds: float) -> str:
    """Returns the stdout of `command`. Raises CheckError if it fails or exceeds `timeout_seconds`."""
    with start_command(*command) as process:
        return process.read_output(timeout_seconds)


def raise_descriptor_limit(required_count: int) -> None:
    """Raises this process's soft limit on open files to the hard limit, which must be at least `required_count`."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit < required_count:
        raise SetupError(f"needs {required_count} open files, but `ulimit -Hn` is {hard_limit}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def exit_on_sigterm(program_name: str) -> None:
    """Makes SIGTERM raise SystemExit, so that every `with` block kills its child processes."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"{program_name}: stopped"))
