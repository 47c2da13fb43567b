"""Which of a cron entry's ticks fires next, and which were missed."""

from itertools import islice, takewhile

from xce.model.commands import Tick
from xce.model.cron import CronEntry
from xce.model.cron_schedule import ticks_after
from xce.model.errors import InvalidInput
from xce.state.cron import MISSED_COUNTED

LATE_MS = 60_000  # A tick that is no later than this fires as usual. One that is has been missed.


def next_tick_ms(entry: CronEntry, after_ms: int) -> int:
    """Zero if there is none."""
    definition = entry.definition
    try:
        return next(ticks_after(definition.schedule, definition.time_zone, after_ms), 0)
    except InvalidInput:  # Only a backup can bring one in.
        return 0


def due_tick(name: str, entry: CronEntry, now_ms: int) -> Tick:
    """For an entry whose next tick is not in the future."""
    definition, handled_ms, late_ms = entry.definition, entry.handled_ms, now_ms - LATE_MS
    ticks = ticks_after(definition.schedule, definition.time_zone, handled_ms)
    missed = list(islice(takewhile(lambda tick_ms: tick_ms <= late_ms, ticks), MISSED_COUNTED))
    if not missed:
        tick_ms = next_tick_ms(entry, handled_ms)
        return Tick(name, entry.revision, handled_ms, tick_ms, tick_ms)
    make_up_ms = next_tick_ms(entry, max(handled_ms, now_ms - definition.catch_up_ms))
    is_another_due = 0 < next_tick_ms(entry, late_ms) <= now_ms
    if is_another_due or make_up_ms > late_ms:
        make_up_ms = 0
    return Tick(name, entry.revision, handled_ms, late_ms, make_up_ms, len(missed), missed[0])
