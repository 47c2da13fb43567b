"""Time zones by name. `zoneinfo` is slow to import, and most commands have no use for it."""

from datetime import UTC, tzinfo
from functools import cache, lru_cache

from xce.model.errors import InvalidInput
from xce.model.text import quoted


def zone_name(written: str) -> str:
    """The name as the IANA database spells it."""
    plain = written.strip().lower()
    name = "UTC" if plain in ("", "utc") else _zone_names().get(plain)
    if name is None:
        raise InvalidInput(
            f"{quoted(written)} is not a time zone. Give a name from the IANA database, such as "
            "Europe/London, America/New_York or UTC."
        )
    return name


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo:
    """For a name that `zone_name` gave."""
    if name == "UTC":
        return UTC
    import zoneinfo

    return zoneinfo.ZoneInfo(name)


@cache
def _zone_names() -> dict[str, str]:
    import zoneinfo

    # `localtime` may differ from one controller to the next.
    return {name.lower(): name for name in zoneinfo.available_timezones() - {"localtime"}}
