"""The settings of `lsb.params` and `lsf.conf`, and the units that they give to other files."""

import math
import re
from typing import NamedTuple

from xce.cli.importing.draft import Draft
from xce.cli.importing.lsf.sections import Records
from xce.cli.importing.report import Fields, Setting
from xce.cli.importing.values import is_yes, number, whole_number
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.units import format_duration


class Parameters(NamedTuple):
    fields: Fields
    unit: str  # Of a size without one, such as "M".
    turn_seconds: int  # What JOB_ACCEPT_INTERVAL counts.
    reserves_per_task: bool


def convert_parameters(records: Records, draft: Draft) -> Parameters:
    report = draft.report
    fields = {key: each for record in records["parameters"] for key, each in record.items()}
    unit, turn_seconds, reserves_per_task = "M", 60, False
    if setting := fields.get("LSF_UNIT_FOR_LIMITS"):
        if not re.fullmatch(r"[KMGTP]B?", setting.value.upper()):
            # Every size would be wrong by a factor of a thousand or more.
            raise InvalidInput(
                f"{setting.file}:{setting.line}: LSF_UNIT_FOR_LIMITS is {quoted(setting.value)}. "
                "Make it KB, MB, GB, TB or PB."
            )
        unit = setting.value[0].upper()
        report.settle(setting)
    if setting := fields.get("MBD_SLEEP_TIME"):  # It stays open, since it also paces LSF itself.
        with report.reading(setting):
            turn_seconds = whole_number(setting.value)
    for key in ("RESOURCE_RESERVE_PER_SLOT", "RESOURCE_RESERVE_PER_TASK"):
        if setting := fields.get(key):
            with report.reading(setting):
                if is_yes(setting.value):
                    reserves_per_task = True
                    report.settle(setting)
    if setting := fields.get("CLEAN_PERIOD"):
        with report.reading(setting):
            draft.put(
                ("persist",), "finished_retain", seconds(whole_number(setting.value)), setting
            )
    if setting := fields.get("HIST_HOURS"):
        with report.reading(setting):
            # LSF's use falls to a tenth in that time.
            half_life = round(number(setting.value) * 3600 * math.log10(2))
            draft.put(("fair_share",), "half_life", seconds(half_life), setting)
    return Parameters(fields, unit, turn_seconds, reserves_per_task)


def seconds(count: int) -> str:
    return format_duration(count * 1000)


def window(setting: Setting, draft: Draft) -> str:
    draft.report.change(
        setting,
        "LSF's windows are in local time, and XCE's are in UTC until a zone is named.",
        'Put a line such as time_zone = "Europe/Berlin" at the top of cluster.toml.',
    )
    return setting.value
