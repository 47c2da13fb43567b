"""How lists of jobs look to people."""

import os
import shlex
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

from xce.cli.render import print_table
from xce.client.results import Job
from xce.model.leases import is_node, split_node
from xce.model.units import format_duration

_NAME_CHARACTERS = 40
_REASON_CHARACTERS = 60
_WORKERS_NAMED = 3


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def command_text(job: Job) -> str:
    if job.executor_spec and not job.command and not job.has_script:
        return "(the executor's spec)"
    words = shlex.join(job.command)
    return f"(script) {words}".rstrip() if job.has_script else words


def title(job: Job) -> str:
    if job.name or job.has_script or not job.command:
        text = job.name or command_text(job)
    elif job.command[:2] == ("/bin/sh", "-c") and len(job.command) == 3:
        text = job.command[2]
    else:
        text = shlex.join((os.path.basename(job.command[0]), *job.command[1:_NAME_CHARACTERS]))
    return _shorten(text, _NAME_CHARACTERS)


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count)


def local(time: datetime | None) -> str | None:
    return None if time is None else f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


def rounded(duration_ms: int) -> str:
    step_ms = 1 if duration_ms < 1000 else 1000 if duration_ms < 3_600_000 else 60_000
    return format_duration(duration_ms - duration_ms % step_ms)


def elapsed(start: datetime | None, end: datetime | None) -> str | None:
    if start is None:
        return None
    return rounded(max(0, ((end or datetime.now(UTC)) - start) // timedelta(milliseconds=1)))


def _workers(job: Job) -> str:
    others = len(job.workers) - _WORKERS_NAMED
    return ",".join(job.workers[:_WORKERS_NAMED]) + f",+{others}" * (others > 0)


def _remark(job: Job) -> str:
    reason = _shorten(job.reason, _REASON_CHARACTERS)
    if not job.counts:
        return reason
    # A finished array's reason would only repeat its counts.
    return counts_text(job.counts) + (f"; {reason}" if reason and not job.finished else "")


def kind_text(job: Job) -> str:
    """Empty for an ordinary job."""
    if job.holds_for:
        return f"placeholder of {job.holds_for}"
    if job.reservation:
        return f"inside {job.reservation}"
    if job.session:
        return f"task of {job.session}"
    if job.workers and is_node(job.workers[0]):
        return f"leased to {split_node(job.workers[0])[1]}"
    return ""


def _row(job: Job, has_kinds: bool) -> tuple[object, ...]:
    return (
        job.id,
        title(job),
        *[kind_text(job)] * has_kinds,
        job.user,
        job.queue,
        job.state,
        job.exit_code,
        _workers(job),
        local(job.submitted_at),
        elapsed(job.started_at, job.finished_at),
        _remark(job),
    )


def print_jobs(jobs: Iterable[Job]) -> None:
    listed = list(jobs)
    has_kinds = any(map(kind_text, listed))
    headers = ("USER", "QUEUE", "STATE", "EXIT", "WORKER", "SUBMITTED", "RAN", "REASON")
    print_table(
        ("ID", "NAME", *["KIND"] * has_kinds, *headers), (_row(job, has_kinds) for job in listed)
    )
