"""The keeper's own log, for the few things that it may have no agent to tell."""

import os
import time
from contextlib import suppress


def log(text: str) -> None:
    with suppress(OSError):  # The disk may be full, and that may be the news.
        os.write(2, f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {text}\n".encode(errors="replace"))
