"""The paths, the address and the default timeout that the tools share."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
PROGRAM_DIRECTORY = REPOSITORY_ROOT / "build/release/bin"
LOOPBACK_HOST = "127.0.0.1"
# The timeout of any step that should take no noticeable time. It exceeds the default GRACE_MS.
TIMEOUT_SECONDS = 15
