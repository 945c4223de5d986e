"""Waits for a condition that has no event, such as a process's memory use."""

import asyncio
import time
from collections.abc import Callable


async def wait_until(condition: Callable[[], bool], timeout_seconds: float) -> None:
    """Returns once `condition` is true, or after `timeout_seconds`. The caller checks which of the two occurred."""
    deadline = time.monotonic() + timeout_seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
