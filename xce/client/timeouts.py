"""How long a client looks for a primary."""

import os
import re
from datetime import timedelta

from xce.model.errors import InvalidInput
from xce.model.units import parse_duration

DEFAULT_TIMEOUT_MS = 10_000

Duration = str | int | float | timedelta


def parse_timeout(value: Duration) -> int:
    """Milliseconds, from a duration or a bare number of seconds."""
    bare = isinstance(value, str) and re.fullmatch(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*", value)
    milliseconds = parse_duration(float(bare[1]) if bare else value)
    if milliseconds <= 0:
        raise InvalidInput(f"A timeout of {value!r} is too short. Give one such as 500ms or 10s.")
    return milliseconds


def default_timeout_ms() -> int:
    text = os.environ.get("XCE_TIMEOUT", "").strip()
    try:
        return parse_timeout(text) if text else DEFAULT_TIMEOUT_MS
    except InvalidInput as error:
        raise InvalidInput(f"$XCE_TIMEOUT: {error}") from None
