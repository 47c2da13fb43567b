"""How jobs look to people."""

import os
import shlex
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from xce.cli.render import print_fields, print_table
from xce.client.results import Job
from xce.model.units import format_duration, format_size

_NAME_CHARACTERS = 40
_REASON_CHARACTERS = 60


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _command(job: Job) -> str:
    words = shlex.join(job.command)
    return f"(script) {words}".rstrip() if job.has_script else words


def _title(job: Job) -> str:
    if job.name or job.has_script or not job.command:
        return job.name or _command(job)
    if job.command[:2] == ("/bin/sh", "-c") and len(job.command) == 3:
        return job.command[2]
    return shlex.join((os.path.basename(job.command[0]), *job.command[1:_NAME_CHARACTERS]))


def _local(time: datetime | None) -> str | None:
    return None if time is None else f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def _elapsed(start: datetime | None, end: datetime | None) -> str | None:
    if start is None:
        return None
    elapsed_ms = max(0, ((end or datetime.now(UTC)) - start) // timedelta(milliseconds=1))
    step_ms = 1 if elapsed_ms < 1000 else 1000 if elapsed_ms < 3_600_000 else 60_000
    return format_duration(elapsed_ms - elapsed_ms % step_ms)


def print_jobs(jobs: Iterable[Job]) -> None:
    print_table(
        ("ID", "NAME", "USER", "QUEUE", "STATE", "EXIT", "WORKER", "SUBMITTED", "RAN", "REASON"),
        (
            (
                job.id,
                _shorten(_title(job), _NAME_CHARACTERS),
                job.user,
                job.queue,
                job.state,
                job.exit_code,
                ",".join(job.workers),
                _local(job.submitted_at),
                _elapsed(job.started_at, job.finished_at),
                _shorten(job.reason, _REASON_CHARACTERS),
            )
            for job in jobs
        ),
    )


def print_job(job: Job) -> None:
    print_fields(
        (
            ("Job", job.id),
            ("Name", job.name),
            ("State", job.state),
            ("Reason", job.reason),
            ("Exit code", job.exit_code),
            ("Command", _command(job)),
            ("Directory", job.cwd),
            ("Output", job.output),
            ("Error", job.error),
            ("User", job.user),
            ("Queue", job.queue),
            ("Project", job.project),
            ("Priority", job.priority),
            ("CPUs", job.cpus),
            ("Memory", format_size(job.mem) if job.mem else None),
            ("Time limit", format_duration(job.time_limit_ms) if job.time_limit_ms else None),
            ("Retries", job.retries or None),
            ("On partition", job.on_partition),
            ("Key", job.key),
            ("Submitted", _local(job.submitted_at)),
            ("Finished", _local(job.finished_at)),
        )
    )
    if job.attempts:
        print()
        print_table(
            ("ATTEMPT", "WORKER", "STARTED", "RAN", "EXIT", "REASON"),
            (
                (
                    attempt.number,
                    attempt.worker,
                    _local(attempt.started_at),
                    _elapsed(attempt.started_at, attempt.finished_at),
                    attempt.exit_code,
                    attempt.reason,
                )
                for attempt in job.attempts
            ),
        )
