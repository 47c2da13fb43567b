"""What the clients return about cron entries."""

import os
from datetime import datetime

from xce.client.file_spelling import job_keys
from xce.client.result_base import Result, optional_time, to_time
from xce.model import cron
from xce.model.job_ids import format_job_id


class CronRun(Result):
    at: datetime
    tick: datetime | None  # None for a run by hand.
    job_id: str | None  # None if no job was made,
    note: str  # and then why.
    user: str | None


class CronEntry(Result):
    name: str
    environment: str
    owner: str
    full_name: str  # `OWNER/ENVIRONMENT/NAME`.
    schedule: str
    time_zone: str
    on_collision: str
    catch_up_ms: int
    next_run: datetime | None
    active_job_id: str | None  # Of a run that has yet to end.
    command: tuple[str, ...]
    settings: dict[str, str]  # The job's keys that are not at their defaults, as TOML spells them.
    runs: tuple[CronRun, ...]  # The latest, oldest first.

    def __hash__(self) -> int:
        return hash((self.full_name, self.next_run))  # Its dict can't be hashed.


class CronChange(Result):
    full_name: str
    job_id: str | None  # Of a run.
    changed: bool


def _job_id(job_id: int) -> str | None:
    return format_job_id(job_id) if job_id else None


def _run_result(run: cron.CronRun) -> CronRun:
    tick = optional_time(run.tick_ms)
    return CronRun(to_time(run.at_ms), tick, _job_id(run.job_id), run.note, run.user or None)


def entry_result(view: cron.CronView) -> CronEntry:
    definition = view.definition
    return CronEntry(
        name=definition.name,
        environment=definition.environment,
        owner=view.owner,
        full_name=f"{view.owner}/{definition.environment}/{definition.name}",
        schedule=definition.schedule,
        time_zone=definition.time_zone,
        on_collision=definition.on_collision.name.lower(),
        catch_up_ms=definition.catch_up_ms,
        next_run=optional_time(view.next_ms),
        active_job_id=_job_id(view.active_job_id),
        command=tuple(map(os.fsdecode, definition.job.arguments)),
        settings=job_keys(definition.job),
        runs=tuple(map(_run_result, view.runs)),
    )


def change_result(answer: cron.CronChanged) -> CronChange:
    return CronChange(answer.name, _job_id(answer.job_id), answer.changed)
