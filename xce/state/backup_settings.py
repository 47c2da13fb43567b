"""Checking a backup's configuration. It comes as records, which the parser may never have seen."""

import math
from collections.abc import Iterable

from xce.model import limits
from xce.model.config import Settings
from xce.model.config_checks import check_references
from xce.model.config_entries import HIGHEST_WEIGHT, LOWEST_WEIGHT
from xce.model.config_keys import SECTIONS, TABLES, Keys
from xce.model.launch import RUNTIMES
from xce.model.signals import parse_signal
from xce.model.site import Threshold
from xce.model.toml_text import parse_toml
from xce.model.values import Reading
from xce.state.backup_jobs import require
from xce.state.configuration import has_sound_queues


def check_settings(settings: Settings) -> None:
    """Raises `InvalidInput`. The text is not read again, since that may differ by host."""
    require(has_sound_queues(settings))
    for header in (*SECTIONS, "fair_share", "fetch"):
        _check_ranges([getattr(settings, header)], TABLES[header])
    for header in ("queues", "hosts", "resources", "checkpoint_methods"):
        _check_ranges(getattr(settings, header), TABLES[f"{header}.NAME"])
    for weight in (*settings.fair_share.weights, *settings.sessions.rates):
        require(LOWEST_WEIGHT <= weight.weight <= HIGHEST_WEIGHT)
    for method in settings.checkpoint_methods:
        parse_signal(method.signal)
    for launcher in settings.launchers:
        require(launcher.runtime in RUNTIMES if launcher.runtime else bool(launcher.command))
    for limit in settings.limits:
        require(all(0 <= cap.amount <= limits.MEMORY_BYTES for cap in limit.caps))
        require(all(0 <= cap.percent <= 100 for cap in limit.caps))
    for rule in settings.hosts:
        _check_readings(rule.resources)
        _check_thresholds(rule.thresholds)
    for resource in settings.resources:
        _check_readings(each.value for each in resource.instances if each.value)
    for queue in settings.queues:
        _check_thresholds(queue.thresholds)
    check_references(settings, parse_toml(""))


def _check_ranges(records: Iterable[object], keys: Keys) -> None:
    ranged = [key for key in keys.values() if key.lowest is not None]
    for record in records:
        for key in ranged:
            require((amount := getattr(record, key.field)) is None or key.allows(amount))


def _check_thresholds(thresholds: Iterable[Threshold]) -> None:
    for each in thresholds:
        require(math.isfinite(each.schedule or 0) and math.isfinite(each.stop or 0))


def _check_readings(readings: Iterable[Reading]) -> None:
    require(all(abs(each.number) <= limits.AMOUNT for each in readings))
