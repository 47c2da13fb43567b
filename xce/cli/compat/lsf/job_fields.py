"""A job in LSF's words."""

import shlex
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from xce.cli.compat.lsf.values import NO_PROJECT
from xce.client.results import Job
from xce.model import limits
from xce.model.dialect_names import EXCLUSIVE_LABEL, slots_per_task
from xce.state.orders import SUSPENDED_BY_HAND

# Snakemake takes UNKWN for a success and Nextflow for a failure, so a silent host's job is RUN.
_STATES = {
    "pending": "PEND",
    "held": "PSUSP",
    "running": "RUN",
    "unknown": "RUN",
    "suspended": "SSUSP",
    "succeeded": "DONE",
}
_ENDINGS = {
    "time_limit": "TERM_RUNLIMIT",
    "memory_limit": "TERM_MEMLIMIT",
    "pre_exec_failed": "TERM_PRE_EXEC_FAIL",
    "lost": "TERM_ZOMBIE",
}


def stat(job: Job) -> str:
    if job.state == "suspended" and SUSPENDED_BY_HAND in job.reason:
        return "USUSP"
    return _STATES.get(job.state, "EXIT")


def number(job: Job) -> str:
    return job.array_id or job.id


def name(job: Job) -> str:
    index = job.array or job.array_index
    return (job.name or command(job)) + ("" if index is None else f"[{index}]")


def command(job: Job) -> str:
    if job.has_script:
        return f"(script) {shlex.join(job.command)}".rstrip()
    is_shell = len(job.command) == 3 and job.command[:2] == ("/bin/sh", "-c")
    return job.command[2] if is_shell else shlex.join(job.command)


def slots_by_host(job: Job) -> dict[str, int]:
    hosts = job.attempts[-1].hosts if job.workers else ()
    return {host.worker: host.tasks * slots_per_task(job.cpus, job.labels) for host in hosts}


def hosts(job: Job) -> list[str]:
    slots = slots_by_host(job).items()
    return [host if count == 1 else f"{count}*{host}" for host, count in slots]


def _tasks(job: Job) -> int:
    return sum(host.tasks for host in job.attempts[-1].hosts) if job.workers else job.min_tasks


def termination(job: Job) -> str:
    """Empty for a job that has ended by itself, or not at all."""
    if job.state == "cancelled":
        cancellers = {event.user for event in job.timeline if event.text.startswith("cancelled")}
        is_orphan = not any(cancellers) and job.after and not job.attempts
        cause = "TERM_ADMIN" if cancellers - {job.user, None} else "TERM_OWNER"
        return f"{'TERM_ORPHAN_SYSTEM' if is_orphan else cause}: {job.reason}"
    if not job.finished or not job.attempts or job.attempts[-1].ending == "exited":
        return ""
    return f"{_ENDINGS.get(job.attempts[-1].ending or '', 'TERM_OTHER')}: {job.reason}"


def run_seconds(job: Job) -> int:
    if job.started_at is None:
        return 0
    passed = (job.finished_at or datetime.now(UTC)) - job.started_at
    return max(0, int(passed.total_seconds() - job.attempts[-1].suspended_ms / 1000))


def cpu_seconds(job: Job) -> float:
    return job.usage.cpu_ms / 1000 if job.usage else 0.0


def memory(size: int) -> str:
    if not size:
        return ""
    is_large = size >= 1024 * limits.MIB
    return (
        f"{size / 1024 / limits.MIB:.1f} Gbytes" if is_large else f"{-(-size // limits.MIB)} Mbytes"
    )


def _time(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%b %e %H:%M") if moment else ""


def _finish_time(job: Job) -> str:
    if job.finished_at or not (job.started_at and job.time_limit_ms):
        return _time(job.finished_at)
    return _time(job.started_at + timedelta(milliseconds=job.time_limit_ms)) + " L"


def _time_left(job: Job) -> str:
    if job.finished or not (job.started_at and job.time_limit_ms):
        return ""
    hours, minutes = divmod(max(0, job.time_limit_ms // 1000 - run_seconds(job)) // 60, 60)
    return f"{hours}:{minutes} L"


def _pend_seconds(job: Job) -> int:
    until = job.started_at or job.finished_at or datetime.now(UTC)
    return max(0, int((until - job.submitted_at).total_seconds()))


def _reason_if(*states: str) -> Callable[[Job], str]:
    return lambda job: job.reason if job.state in states else ""


FIELDS: dict[str, Callable[[Job], object]] = {
    "JOBID": number,
    "JOBINDEX": lambda job: job.array_index or 0,
    "STAT": stat,
    "USER": lambda job: job.user,
    "QUEUE": lambda job: job.queue,
    "JOB_NAME": name,
    "JOB_DESCRIPTION": lambda job: job.description,
    "PROJ_NAME": lambda job: job.project or NO_PROJECT,
    "JOB_GROUP": lambda job: job.set,
    "JOB_PRIORITY": lambda job: job.priority,
    "RSVID": lambda job: job.reservation,
    "DEPENDENCY": lambda job: job.after,
    "COMMAND": command,
    "PRE_EXEC_COMMAND": lambda job: job.pre_exec,
    "POST_EXEC_COMMAND": lambda job: job.post_exec,
    "PIDS": lambda job: job.usage and ",".join(map(str, job.usage.pids)),
    "EXIT_CODE": lambda job: job.exit_code or None,
    "EXIT_REASON": termination,
    "KILL_REASON": _reason_if("cancelled"),
    "SUSPEND_REASON": _reason_if("suspended", "held"),
    "PEND_REASON": _reason_if("pending", "held"),
    "FROM_HOST": lambda job: job.origin,
    "FIRST_HOST": lambda job: next(iter(job.workers), None),
    "EXEC_HOST": lambda job: ":".join(hosts(job)),
    "NEXEC_HOST": lambda job: len(job.workers) or None,
    "ALLOC_SLOT": lambda job: ":".join(hosts(job)),
    "NALLOC_SLOT": lambda job: sum(slots_by_host(job).values()) or None,
    "SLOTS": lambda job: sum(slots_by_host(job).values()) or None,
    "NREQ_SLOT": lambda job: job.min_tasks * slots_per_task(job.cpus, job.labels),
    "MIN_REQ_PROC": lambda job: job.min_tasks * slots_per_task(job.cpus, job.labels),
    "MAX_REQ_PROC": lambda job: job.max_tasks * slots_per_task(job.cpus, job.labels),
    "EXCLUSIVE": lambda job: "Y" if EXCLUSIVE_LABEL in job.labels else "N",
    "SUBMIT_TIME": lambda job: _time(job.submitted_at),
    "START_TIME": lambda job: _time(job.started_at),
    "SPECIFIED_START_TIME": lambda job: _time(job.begin),
    "FINISH_TIME": _finish_time,
    "TIME_LEFT": _time_left,
    "PEND_TIME": _pend_seconds,
    "RUN_TIME": lambda job: f"{run_seconds(job)} second(s)",
    "CPU_USED": lambda job: job.usage and f"{cpu_seconds(job):.1f} second(s)",
    "RUNTIMELIMIT": lambda job: job.time_limit_ms and f"{job.time_limit_ms / 60_000:.1f}",
    "MEM": lambda job: job.usage and memory(job.usage.mem),
    "MAX_MEM": lambda job: job.usage and memory(job.usage.peak_mem),
    "MEMLIMIT": lambda job: memory(job.mem * _tasks(job)).replace("bytes", ""),
    "COMBINED_RESREQ": lambda job: job.require,
    "EFFECTIVE_RESREQ": lambda job: job.require,
    "OUTPUT_FILE": lambda job: job.output,
    "ERROR_FILE": lambda job: None if job.error == "/dev/stdout" else job.error,
    "SUB_CWD": lambda job: job.cwd,
    "EXEC_CWD": lambda job: job.cwd if job.workers else None,
    # What XCE does not measure or have, so that a format that names them still works.
    **dict.fromkeys(
        ("AVG_MEM", "SWAP", "SWAPLIMIT", "APPLICATION", "SERVICE_CLASS", "USER_GROUP"), lambda _: ""
    ),
}
ALIASES = {
    "ID": "JOBID",
    "NAME": "JOB_NAME",
    "DESCRIPTION": "JOB_DESCRIPTION",
    "PROJ": "PROJ_NAME",
    "PROJECT": "PROJ_NAME",
    "GROUP": "JOB_GROUP",
    "PRIORITY": "JOB_PRIORITY",
    "CMD": "COMMAND",
    "APP": "APPLICATION",
    "SLA": "SERVICE_CLASS",
    "CRESREQ": "COMBINED_RESREQ",
    "ERESREQ": "EFFECTIVE_RESREQ",
}
