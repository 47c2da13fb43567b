"""The clock that the agent and the keeper share."""

import time


def now_ms() -> int:
    """Counts from boot, suspensions included: the cluster's clock runs on while a host sleeps."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000
