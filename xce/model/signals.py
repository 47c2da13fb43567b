"""Signals, as people name them, and which of a job's processes one is for."""

import re
import signal
from enum import IntEnum

from xce.model.errors import InvalidInput
from xce.model.text import quoted

HIGHEST_SIGNAL = 64  # Linux's, spelled out so that no platform can change what `apply` does.
_AIM_UNIT = 256


class Aim(IntEnum):
    ALL = 0
    FIRST = 1  # The job's own first process, such as its script's shell.
    TASKS = 2  # Every process of the tasks that it has launched.


def aimed(number: int, aim: Aim) -> int:
    """One number for both, as orders and jobs hold them."""
    return number + aim * _AIM_UNIT


def split_aimed(value: int) -> tuple[int, Aim]:
    return value % _AIM_UNIT, Aim(value // _AIM_UNIT)


def is_aimed_signal(value: int) -> bool:
    return 0 < value < len(Aim) * _AIM_UNIT and 1 <= value % _AIM_UNIT <= HIGHEST_SIGNAL


def reaches(value: int, *, is_task: bool) -> bool:
    return split_aimed(value)[1] is not (Aim.FIRST if is_task else Aim.TASKS)


def parse_aimed_signal(value: object) -> int:
    """Such as USR1, first:USR1 or tasks:USR1."""
    word, colon, name = str(value).rpartition(":")
    aim = Aim.__members__.get(word.strip().upper()) if colon else Aim.ALL
    if aim is None:
        raise InvalidInput(
            f"{quoted(word)} does not say whom a signal is for. Write first: or tasks: before it."
        )
    return aimed(parse_signal(name), aim)


def spell_aimed(value: int, name: str | None = None) -> str:
    """As `parse_aimed_signal` reads it."""
    number, aim = split_aimed(value)
    return (f"{aim.name.lower()}:" if aim else "") + (name or str(number))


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
