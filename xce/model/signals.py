"""Signals, as people name them."""

import re
import signal

from xce.model.errors import InvalidInput
from xce.model.text import quoted


def parse_signal(value: object) -> int:
    """A name in any case, with or without SIG, or a number."""
    text = str(value).strip().upper()
    named = signal.Signals.__members__.get("SIG" + text.removeprefix("SIG"))
    if named is not None:
        return int(named)
    if re.fullmatch(r"[0-9]{1,2}", text) and 1 <= int(text) < signal.NSIG:
        return int(text)
    raise InvalidInput(
        f"{quoted(str(value))} is not a signal. Give a name such as TERM or SIGUSR1, "
        f"or a number from 1 to {signal.NSIG - 1}."
    )


def signal_name(number: int) -> str | None:
    """Such as SIGUSR1. Most real-time signals have none."""
    return next((each.name for each in signal.Signals if each == number), None)
