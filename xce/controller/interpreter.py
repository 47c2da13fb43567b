"""Keeps the interpreter's own housekeeping from holding the loop."""

import asyncio
import gc
import sys

# How long the loop waits for the interpreter while a snapshot or the history is being written.
SWITCH_SECONDS = 0.0005
YOUNG_OBJECTS = 5000
# A full collection visits every object, and the churn of a large site would set one off every few
# seconds. The state holds no cycles, so there is little for it to find.
FULL_COLLECTION_SECONDS = 1800
_NEVER = 2**31 - 1


def tune() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # What start-up made is never garbage.
    gc.set_threshold(YOUNG_OBJECTS, 4, _NEVER)
    _collect_later()


def _collect_later() -> None:
    asyncio.get_running_loop().call_later(FULL_COLLECTION_SECONDS, _collect)


def _collect() -> None:
    gc.collect()
    _collect_later()
