"""The ticks of a crontab schedule in a time zone. `apply` never uses this."""

from collections.abc import Iterator
from datetime import datetime

from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.time_zones import zone_name, zone_named

SCHEDULE_CHARACTERS = 256
_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ANY_MOMENT_MS = 1_800_000_000_000


def check_schedule(schedule: str, time_zone: str) -> None:
    if next(ticks_after(schedule, time_zone, _ANY_MOMENT_MS), None) is None:
        raise InvalidInput(f"the schedule {quoted(schedule)} never fires: check its days")


def ticks_after(schedule: str, time_zone: str, after_ms: int) -> Iterator[int]:
    """Each later than the last. Raises `InvalidInput`."""
    from cronsim import CronSimError

    start = datetime.fromtimestamp(after_ms // 1000, zone_named(zone_name(time_zone)))
    try:
        if len(schedule) > SCHEDULE_CHARACTERS or not schedule.isascii():
            raise CronSimError(f"it must be at most {SCHEDULE_CHARACTERS} ASCII characters")
        moments = _moments(_NICKNAMES.get(schedule.strip().lower(), schedule), start)
    except (CronSimError, ValueError) as error:
        raise InvalidInput(
            f"{quoted(schedule)} is not a schedule ({str(error).lower()}). Give minute, hour, day, "
            "month and weekday as in a crontab, such as '30 2 * * mon-fri', or a name such as "
            "@daily."
        ) from None
    for moment in moments:
        # From within a repeated hour, a fixed time of day comes out as its first occurrence.
        if (tick_ms := moment * 1000) > after_ms:
            yield (after_ms := tick_ms)


def _moments(schedule: str, start: datetime) -> Iterator[int]:
    """In seconds. Only with five fields does cronsim carry a fixed time over a change of clocks."""
    from cronsim import CronSim

    ticks, fields = CronSim(schedule, start), schedule.split()
    if len(fields) == 5 or fields[1].startswith("*") or fields[2].startswith("*"):
        return (int(each.timestamp()) for each in ticks)
    minute_before = datetime.fromtimestamp(start.timestamp() - 60, start.tzinfo)
    minutes, seconds = CronSim(" ".join(fields[1:]), minute_before), sorted(ticks.seconds)
    return (int(each.timestamp()) + second for each in minutes for second in seconds)
