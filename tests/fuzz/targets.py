"""Every target. None needs atheris, so tests can run them too."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.fuzz import backups, definitions, examples, files, frames, requests, texts


class Target(NamedTuple):
    run: Callable  # Takes bytes. Whatever it raises is a fault.
    seeds: Callable
    mutate: Callable | None = None  # Without one, libFuzzer changes the bytes.
    show: Callable = repr


def _encoded(lines):
    return lambda: [line.encode() for line in lines]


def _of_toml(run, seeds):
    return Target(run, seeds, partial(texts.mutate_toml, seeds))


TARGETS = {
    "frames": Target(frames.run, frames.seeds),
    "wal": Target(files.run_log, files.log_seeds),
    "snapshot-files": Target(files.run_snapshot_file, files.snapshot_file_seeds),
    "snapshots": Target(backups.run_image, backups.image_seeds, backups.mutate, backups.show),
    "backups": Target(backups.run_backup, backups.backup_seeds, backups.mutate, backups.show),
    "requirements": Target(texts.run_requirement, _encoded(examples.REQUIREMENTS)),
    "dependencies": Target(texts.run_dependency, _encoded(examples.DEPENDENCIES)),
    "ranges": Target(texts.run_array, _encoded(examples.ARRAYS)),
    "config": _of_toml(texts.run_config, texts.config_seeds),
    "services": _of_toml(definitions.run_service, lambda: [definitions.SERVICE]),
    "cron": _of_toml(definitions.run_cron, lambda: [definitions.CRON]),
    "tickets": Target(texts.run_ticket, texts.ticket_seeds),
    "requests": Target(requests.run, requests.seeds, requests.mutate, requests.show),
}
