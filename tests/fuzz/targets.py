"""Every target. None needs atheris, so tests can run them too."""

from collections.abc import Callable
from typing import NamedTuple

from tests.fuzz import backups, examples, files, frames, requests, texts


class Target(NamedTuple):
    run: Callable  # Takes bytes. Whatever it raises is a fault.
    seeds: Callable
    mutate: Callable | None = None  # Without one, libFuzzer changes the bytes.
    show: Callable = repr


def _encoded(lines):
    return lambda: [line.encode() for line in lines]


TARGETS = {
    "frames": Target(frames.run, frames.seeds),
    "wal": Target(files.run_log, files.log_seeds),
    "snapshot-files": Target(files.run_snapshot_file, files.snapshot_file_seeds),
    "snapshots": Target(backups.run_image, backups.image_seeds, backups.mutate, backups.show),
    "backups": Target(backups.run_backup, backups.backup_seeds, backups.mutate, backups.show),
    "requirements": Target(texts.run_requirement, _encoded(examples.REQUIREMENTS)),
    "dependencies": Target(texts.run_dependency, _encoded(examples.DEPENDENCIES)),
    "ranges": Target(texts.run_array, _encoded(examples.ARRAYS)),
    "config": Target(texts.run_config, texts.config_seeds, texts.mutate_config),
    "tickets": Target(texts.run_ticket, texts.ticket_seeds),
    "requests": Target(requests.run, requests.seeds, requests.mutate, requests.show),
}
