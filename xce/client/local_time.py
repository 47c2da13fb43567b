"""Reads times of day as the user's own clock shows them.

The parser and the zones are imported where they are used, since most commands need neither.
"""

import os
import time
from datetime import date, datetime, timedelta, tzinfo


def local_zone() -> tzinfo:
    """With its rules, since today's offset may not be that of the day that is meant."""
    from zoneinfo import ZoneInfo

    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not name.startswith("/"):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file)
    except (OSError, ValueError, KeyError):  # Such as a POSIX rule in $TZ.
        zone = datetime.now().astimezone().tzinfo
        assert zone is not None
        return zone


def parse_local_moment(moment: str | date | timedelta, *, future: bool, now_ms: int = 0) -> int:
    from xce.model.moments import parse_moment

    return parse_moment(moment, now_ms or time.time_ns() // 1_000_000, local_zone(), future=future)
