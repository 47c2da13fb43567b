"""The text of `cluster.toml`: reading it, and comparing two of them."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from xce.model import limits
from xce.model.config import Settings
from xce.model.config_keys import QUEUE_KEYS, SECTIONS, Key
from xce.model.errors import InvalidInput
from xce.model.record import Record
from xce.model.site import Queue
from xce.model.text import check_name
from xce.model.toml_text import Table, parse_toml
from xce.model.units import format_size

DEFAULT_TEXT = """\
# The settings of an XCE cluster. Every key is optional, and these are the defaults.
# Edit this file, see what would change with `xce config diff cluster.toml`, and put it in
# force on every controller with `xce config apply cluster.toml`. Nothing needs a restart.

[workers]
heartbeat_interval = "2s"
inactive_heartbeat_count = 5    # Missed heartbeats until a worker is unavailable.

[persist]
# Whatever is acknowledged is already synced on a majority. No key here weakens that.
wal_sync = "10ms"               # The longest that records nobody waits for stay unsynced.
sync_timeout = "50ms"           # A slower sync is logged and counted.
snapshot_interval = "60s"       # Take a snapshot this often,
snapshot_wal_size = "64M"       # or once the log has grown by this much.
snapshots_kept = 2
finished_retain = "1h"          # How long a finished job stays listed.
worker_retain = "24h"           # How long an unavailable worker stays listed.
transient_job_timeout = "300s"  # How long a silent worker's job is `unknown` before it is `lost`.

# One table for each queue. Jobs of a queue with a higher priority are placed first.
[queues.normal]
default = true                  # For jobs that name no queue.
priority = 30
"""

_HOMES = {key: section for section, keys in SECTIONS.items() for key in keys}
_HOMES |= dict.fromkeys(QUEUE_KEYS, "queues.NAME")

_Part = TypeVar("_Part", bound=Record)


class Difference(NamedTuple):
    """A key with its two values, as the file spells them. `None` means that it is absent."""

    key: str
    old: str | None
    new: str | None


def parse_settings(text: str) -> Settings:
    """Read a whole configuration. A key that is left out has its default."""
    _check_size(text)
    document = parse_toml(text)
    settings = Settings()
    for name, written in document.known_keys([*SECTIONS, "queues"], _HOMES).items():
        table = document.table(written)
        if name in SECTIONS:
            section = _read(table, SECTIONS[name], getattr(settings, name))
            settings = replace(settings, **{name: section})
        elif table.values:
            settings = replace(settings, queues=_read_queues(table))
    return settings


def differences(old: Settings, new: Settings) -> list[Difference]:
    before, after = values_by_key(old), values_by_key(new)
    return [
        Difference(key, before.get(key), after.get(key))
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def values_by_key(settings: Settings) -> dict[str, str]:
    """Spell out every setting, under keys such as `queues.normal.priority`."""
    parts = [(name, keys, getattr(settings, name)) for name, keys in SECTIONS.items()]
    parts += [(f"queues.{queue.name}", QUEUE_KEYS, queue) for queue in settings.queues]
    return {
        f"{prefix}.{name}": key.kind.write(getattr(part, key.field))
        for prefix, keys, part in parts
        for name, key in keys.items()
    }


def _check_size(text: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise InvalidInput(f"line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if size > limits.CONFIG_BYTES:
        raise InvalidInput(
            f"the configuration is larger than {format_size(limits.CONFIG_BYTES)}. Shorten it."
        )


def _read(table: Table, keys: Mapping[str, Key], defaults: _Part) -> _Part:
    fields = {}
    for name, written in table.known_keys(keys, _HOMES).items():
        with table.blaming(written):
            fields[keys[name].field] = keys[name].read(table.values[written])
    return replace(defaults, **fields)


def _read_queues(table: Table) -> tuple[Queue, ...]:
    queues: dict[str, Queue] = {}  # By lower-case name.
    for name, value in table.values.items():
        if len(queues) == limits.QUEUES:
            raise table.error(name, f"there are more than {limits.QUEUES} queues. Remove some.")
        with table.blaming(name):
            check_name(name, "queue")
            if not isinstance(value, dict):
                raise InvalidInput("each queue needs a table of its own, such as [queues.normal].")
            if twin := queues.get(name.lower()):
                raise InvalidInput(f"queue '{twin.name}' differs only in case. Rename one of them.")
        queues[name.lower()] = _read(table.table(name), QUEUE_KEYS, Queue(name))

    marked = [queue.name for queue in queues.values() if queue.default]
    if len(marked) > 1:
        raise table.error(
            marked[1],
            f"queues '{marked[0]}' and '{marked[1]}' are both the default. "
            "Keep `default = true` in one of them.",
        )
    if not marked:
        chosen = next(iter(queues)) if len(queues) == 1 else "normal"
        if chosen not in queues:
            raise table.error(
                next(iter(table.values)),
                "no queue is the default. Add `default = true` to one of them.",
            )
        queues[chosen] = replace(queues[chosen], default=True)
    return tuple(queues.values())
