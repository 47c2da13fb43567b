"""The syntax of `slurm.conf`: lines of `Key=value`, of which the first may begin a record."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from xce.cli.importing.report import Fields, Report, Setting
from xce.cli.importing.sources import Line, Syntax
from xce.cli.importing.values import whole_number
from xce.model.errors import InvalidInput
from xce.model.text import quoted
from xce.model.units import format_duration

SYNTAX = Syntax(include=re.compile(r"include\s+([^=\s].*)", re.I), directive=re.compile(r"(?!)"))

_RECORDS = ("NODENAME", "NODESET", "PARTITIONNAME", "DOWNNODES", "FRONTENDNAME")
_SYNONYMS = {"FEATURE": "FEATURES", "PROCS": "CPUS"}
# A blank after = is allowed, but `Nodes= State=UP` has no nodes.
_PAIR = re.compile(r'([^\s=]++)(?:\s*+(=)(?:\s++(?!\w++=))?(?:"([^"]*+)"|(\S*+)))?')
_TIME = re.compile(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")

Records = dict[str, list[Fields]]  # By their upper-case first key.


def read_records(lines: Iterable[Line], report: Report) -> tuple[Fields, Records]:
    """Return the cluster's own settings, and the records with their DEFAULT values filled in."""
    general: list[Setting] = []
    records: Records = defaultdict(list)
    defaults: dict[str, Fields] = defaultdict(dict)
    for line in lines:
        settings = []
        for key, equals, in_quotes, bare in _PAIR.findall(line.text):
            if equals:
                settings.append(line.setting(key, in_quotes or bare))
            else:
                report.drop(line.setting(key), "It is not Key=value.")
        kind = settings[0].key.upper() if settings else ""
        if kind == "SLURMCTLDHOST":  # The one key that is meant to be repeated.
            report.fields(settings)
            continue
        if kind not in _RECORDS:
            general += settings
            continue
        name = settings[0]
        written = report.fields(settings, f"{name.key}={name.value}")
        fields = {_SYNONYMS.get(key, key): each for key, each in written.items()}
        if name.value.upper() == "DEFAULT":
            report.settle(*fields.values())  # Each record that inherits one answers for a copy.
            defaults[kind] |= fields
        else:
            inherited = (pair for pair in defaults[kind].items() if pair[0] not in fields)
            records[kind].append(
                fields | {key: report.enter(replace(each)) for key, each in inherited}
            )
    return report.fields(general), records


def items(setting: Setting) -> list[str]:
    return [each.strip() for each in setting.value.split(",") if each.strip()]


def duration(text: str) -> str:
    """Zero stands for no limit. Slurm rounds up to minutes."""
    if text.upper() in ("UNLIMITED", "INFINITE", "NONE", "-1"):
        return "0s"
    if not (found := _TIME.fullmatch(text)):
        raise InvalidInput(f"{quoted(text)} is not a time such as 30, 4:00:00 or 2-12.")
    parts = [int(each) for each in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return format_duration((int(found[1] or 0) * 1440 - (-seconds // 60)) * 60_000)


def count(text: str) -> int:
    """A number that may end in K, M, G or T, for powers of 1024."""
    power = "KMGT".find(text[-1:].upper() or "-") + 1
    return whole_number(text[:-1] if power else text) << (10 * power)
