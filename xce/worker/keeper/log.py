"""The keeper's own log, for the few things that it may have no agent to tell."""

import os
from contextlib import suppress
from datetime import datetime

from xce.model.text import printable


def log(text: str) -> None:
    stamp = datetime.now().astimezone().isoformat(timespec="milliseconds")
    with suppress(OSError):  # The disk may be full, and that may be the news.
        os.write(2, f"{stamp} {printable(text)}\n".encode())
