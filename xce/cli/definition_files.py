"""The FILE argument of the commands that take a service's or a cron entry's file."""

import sys
from typing import TypedDict

from xce.net.text_files import blaming_file, read_stream


class Given(TypedDict, total=False):
    definition: str
    text: str


def given(file: str) -> Given:
    """The client's keywords for it."""
    if file != "-":
        return {"definition": file}
    with blaming_file("standard input"):
        return {"text": read_stream(sys.stdin.buffer)}
