"""Days, weeks, months and years, as a time zone's calendar has them."""

from datetime import date, datetime, time, timedelta, tzinfo

from xce.model.history_messages import UsagePeriod

_LONGEST_DAYS = {UsagePeriod.DAY: 1, UsagePeriod.WEEK: 7, UsagePeriod.MONTH: 31}


def period_at(time_ms: int, period: UsagePeriod, zone: tzinfo) -> tuple[date, int]:
    """The first day of the period that holds this time, and when the next period begins."""
    first = _first_day(datetime.fromtimestamp(time_ms // 1000, zone).date(), period)
    while True:
        following = _first_day(first + timedelta(_LONGEST_DAYS.get(period, 366)), period)
        end_ms = int(datetime.combine(following, time(), zone).timestamp()) * 1000
        if end_ms > time_ms:  # Not so where clocks were put back across midnight.
            return first, end_ms
        first = following


def _first_day(day: date, period: UsagePeriod) -> date:
    match period:
        case UsagePeriod.WEEK:
            return day - timedelta(day.weekday())
        case UsagePeriod.MONTH:
            return day.replace(day=1)
        case UsagePeriod.YEAR:
            return day.replace(month=1, day=1)
        case _:
            return day
