"""Runs XCE on a slow disk: slow_host.py FILE PYTHON -m xce ARGUMENTS.

The file holds two numbers: the microseconds to add to each sync, and the count of syncs so far.
SQLite syncs the history by itself, which is neither slowed nor counted.
"""

import mmap
import os
import sys
import time

DELAY, COUNT = range(2)


def shared_numbers(path):
    with open(path, "a+b") as file:
        file.truncate(16)
        return memoryview(mmap.mmap(file.fileno(), 16)).cast("q")


def slowed(sync, numbers):
    def slow_sync(descriptor):
        numbers[COUNT] += 1
        if numbers[DELAY]:
            time.sleep(numbers[DELAY] / 1e6)
        sync(descriptor)

    return slow_sync


if __name__ == "__main__":
    from xce.cli.main import main

    numbers = shared_numbers(sys.argv[1])
    os.fdatasync, os.fsync = slowed(os.fdatasync, numbers), slowed(os.fsync, numbers)
    main(sys.argv[5:])
