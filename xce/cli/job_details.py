"""How one job looks to people."""

from collections.abc import Iterator

from xce.cli.job_tables import command_text, counts_text, elapsed, kind_text, local, rounded
from xce.cli.render import pairs_text, print_fields, print_line, print_table
from xce.client.results import Allocation, Job, Usage
from xce.client.site_results import Explanation
from xce.model.signals import signal_name
from xce.model.text import counted, printable
from xce.model.units import format_duration, format_size

Fields = Iterator[tuple[str, object]]
_SPEC_BYTES = 200
_AIMS = {"first": " to its first process", "tasks": " to its tasks"}
_VERBS = {"succeeded": "has", "failed": "has", "cancelled": "was", "lost": "was"}


def print_job(job: Job) -> None:
    print_fields((*_standing(job), *_request(job)))
    if job.attempts:
        print()
        print_table(
            ("ATTEMPT", "WORKER", "STARTED", "RAN", "CPU", "PEAK_MEM", "EXIT", "REASON"),
            (
                (
                    attempt.number,
                    attempt.worker,
                    local(attempt.started_at),
                    elapsed(attempt.started_at, attempt.finished_at),
                    rounded(attempt.usage.cpu_ms),
                    _size(attempt.usage.peak_mem),
                    attempt.exit_code,
                    attempt.reason,
                )
                for attempt in job.attempts
            ),
        )
    print()
    print_table(
        ("TIME", "BY", "EVENT"), ((local(each.at), each.user, each.text) for each in job.timeline)
    )


def _standing(job: Job) -> Fields:
    yield "Job", job.id
    yield "Name", job.name
    yield "Description", job.description
    yield "Kind", _kind(job)
    yield "State", job.state
    yield "Reason", job.reason
    yield "Exit code", job.exit_code
    yield "Array", job.array and job.array + f"%{job.array_cap}" * bool(job.array_cap)
    yield "Elements", job.counts and counts_text(job.counts)
    if job.usage:
        latest = job.attempts[-1]
        yield "Hosts", ", ".join(map(_allocation, latest.hosts))
        yield "Usage", _usage(job.usage)
        yield "Processes", " ".join(map(str, job.usage.pids))
        yield "Suspended for", rounded(latest.suspended_ms) if latest.suspended_ms else None
        yield "Post-exec exit code", latest.post_exit_code
    if taken := job.checkpoint:
        yield "Checkpoint", f"{taken.directory} ({taken.method}, {local(taken.taken_at)})"
    yield "Submitted", local(job.submitted_at)
    yield "Finished", local(job.finished_at)


def _request(job: Job) -> Fields:
    yield "Command", None if job.holds_for else command_text(job)
    yield "Directory", job.cwd
    yield "Output", job.output
    yield "Error", job.error
    yield "Pre-exec", job.pre_exec
    yield "Post-exec", job.post_exec
    yield "User", job.user
    yield "Queue", job.queue
    yield "Project", job.project
    yield "Set", job.set
    yield "Labels", pairs_text(job.labels)
    yield "Priority", job.priority
    if job.max_tasks > 1:
        yield "Tasks", f"{job.min_tasks}" + f"-{job.max_tasks}" * (job.max_tasks > job.min_tasks)
    each = " for each task" * (job.max_tasks > 1)
    yield "CPUs", f"{job.cpus}{each}"
    yield "Memory", f"{format_size(job.mem)}{each}" if job.mem else None
    yield "GPUs", f"{job.gpus}{each}" if job.gpus else None
    yield "Resources", pairs_text(job.resources)
    yield "Requires", job.require
    yield "Tolerates", ",".join(job.tolerate)
    yield "Constraints", " ".join(job.constraints)
    yield "Tier", job.tier + ", on dedicated hosts" * job.dedicated
    yield "Ports", pairs_text({name: number or "" for name, number in job.ports.items()})
    for fetch in job.fetch:
        yield "Fetch", fetch.url + f" to {fetch.to}" * bool(fetch.to)
    yield "Image", job.image
    yield "Launcher", " ".join(filter(None, (job.launcher, *job.launcher_options)))
    for volume in job.volumes:
        yield "Volume", f"{volume.source}:{volume.target}:{'rw' if volume.writable else 'ro'}"
    yield "Namespace", job.namespace
    for name, value in job.annotations.items():
        yield "Annotation", f"{name}={value}"
    yield "Ports to expose", ",".join(map(str, job.expose))
    yield "Executor's spec", _spec(job.executor_spec or b"")
    yield "After", job.after
    yield "Begin", local(job.begin)
    yield "Time limit", format_duration(job.time_limit_ms) if job.time_limit_ms else None
    if job.warn_signal:
        lead = format_duration(job.warn_ms or 0)
        name = signal_name(job.warn_signal) or f"signal {job.warn_signal}"
        yield "Warning", f"{name}{_AIMS.get(job.warn_aim or '', '')}, {lead} before the limit"
    yield "Retries", job.retries or None
    yield "Retry memory", job.retry_mem and f"{job.retry_mem:g} times as much"
    yield "Checkpoint method", job.checkpoint_method
    delay = f" after {format_duration(job.partition_delay_ms)}" if job.partition_delay_ms else ""
    yield "On partition", job.on_partition + delay
    yield "Overwrites", job.overwrite
    yield "Dialect", job.dialect
    yield "Key", job.key


def _kind(job: Job) -> str:
    if job.holds_for:
        return f"{kind_text(job)}, which runs nothing: see `xce reservation show {job.holds_for}`"
    if job.reservation:
        return f"inside reservation {job.reservation}"
    return f"task of the framework with session {job.session}" if job.session else kind_text(job)


def _spec(spec: bytes) -> str:
    rest = f"... ({len(spec)} bytes, all in --json)" * (len(spec) > _SPEC_BYTES)
    return printable(spec[:_SPEC_BYTES]) + rest


def _size(size: int) -> str | None:
    return format_size(size) if size else None


def _allocation(host: Allocation) -> str:
    parts = [counted(host.tasks, "task")] if host.tasks > 1 else []
    if host.gpus:
        parts.append(f"GPU {','.join(map(str, host.gpus))}")
    return f"{host.worker} ({', '.join(parts)})" if parts else host.worker


def _usage(usage: Usage) -> str:
    parts = [f"{rounded(usage.cpu_ms)} of CPU"] if usage.cpu_ms or usage.peak_mem else []
    if usage.mem:
        parts.append(f"{format_size(usage.mem)} of memory now")
    if usage.peak_mem:
        parts.append(f"{format_size(usage.peak_mem)} of memory at most")
    return ", ".join(parts)


def _predicate(explanation: Explanation) -> str:
    state, reason = explanation.state, explanation.reason
    verb = _VERBS.get(state, "is")
    if not reason:
        return f"{verb} {state}."
    if state != "pending" and explanation.cause not in (None, state):
        return f"{verb} {state}, and its next element is pending: {reason}"
    return f"{verb} {reason}" if reason.startswith(f"{state} ") else f"{verb} {state}: {reason}"


def print_explanation(explanation: Explanation) -> None:
    print_line(f"Job {explanation.id} {_predicate(explanation)}")
    for group in explanation.hosts:
        names = ", ".join([*group.hosts, *["..."] * (group.count > len(group.hosts))])
        print_line(f"  {counted(group.count, 'host')}: {group.text} ({names})")
    start = explanation.estimated_start
    print_fields(
        (
            ("Limit", explanation.limit),
            ("Jobs in the way", ", ".join(explanation.blockers)),
            ("Estimated start", local(start)),
        )
    )
