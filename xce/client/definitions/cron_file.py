"""Reads a cron entry's definition."""

from functools import partial

from xce.client.definitions.job_part import (
    ONE_TIME_OPTIONS,
    OPTION_KEYS,
    RUN_KEYS,
    read_environment_name,
    read_job,
    read_name,
    read_scalar,
    refuse_options,
)
from xce.client.definitions.source import Keys, opened, read_duration, read_keys
from xce.client.service_values import Definition
from xce.model.config_values import choice
from xce.model.cron import CronDefinition, OnCollision
from xce.model.cron_schedule import check_schedule
from xce.model.errors import InvalidInput
from xce.model.service_checks import check_cron
from xce.model.time_zones import zone_name


def _read_schedule(value: object) -> str:
    return " ".join(read_scalar(value).split())


_OWN_KEYS: Keys = {
    "name": ("name", partial(read_name, what="cron entry")),
    "environment": ("environment", read_environment_name),
    "schedule": ("schedule", _read_schedule),
    "time_zone": ("time_zone", lambda value: zone_name(read_scalar(value))),
    "on_collision": (
        "on_collision",
        choice({each.name.lower(): each for each in OnCollision}).read,
    ),
    "catch_up": ("catch_up_ms", read_duration),
}
KEYS = (*_OWN_KEYS, *RUN_KEYS, *OPTION_KEYS)


def read_cron(definition: Definition | None, text: str | bytes | None = None) -> CronDefinition:
    with opened(definition, text) as source:
        refuse_options(source, ONE_TIME_OPTIONS, "a cron entry")
        present = source.table.known_keys(KEYS)
        for key, example in (("name", "nightly"), ("schedule", "30 2 * * *")):
            if key not in present:
                raise InvalidInput(f'the entry has no {key}. Give one, as in {key} = "{example}".')
        fields = read_keys(source.table, present, _OWN_KEYS)
        entry = CronDefinition(**fields, job=read_job(source, present))
        with source.table.blaming("schedule"):
            check_schedule(entry.schedule, entry.time_zone)
        check_cron(entry)
        return entry
