"""The paragraphs of `bjobs -l` and `bhist -l`."""

from collections.abc import Iterator
from datetime import datetime

from xce.cli.compat.lsf import job_fields
from xce.cli.compat.lsf.job_fields import FIELDS
from xce.cli.compat.lsf.selection import lsf_id
from xce.cli.render import print_line
from xce.client.results import Attempt, Job
from xce.model.text import printable

SEPARATOR = "-" * 78
_WIDTH = 79
_INDENT = 21


def stamp(moment: datetime) -> str:
    return moment.astimezone().strftime("%a %b %e %H:%M:%S")


def print_paragraph(text: str, *, wraps: bool) -> None:
    """LSF cuts lines anywhere, and its parsers join them again by the indent."""
    text = printable(text)
    print_line(text[:_WIDTH] if wraps else text)
    for start in range(_WIDTH, len(text), _WIDTH - _INDENT) if wraps else ():
        print_line(" " * _INDENT + text[start : start + _WIDTH - _INDENT])


def _listed(*pairs: tuple[str, object]) -> str:
    return ", ".join(f"{label} <{value}>" for label, value in pairs if value)


def heading(job: Job, *, with_state: bool) -> str:
    return _listed(
        ("Job", lsf_id(job.id)),
        ("Job Name", job_fields.name(job)),
        ("User", job.user),
        ("Project", FIELDS["PROJ_NAME"](job)),
        ("Job Group", job.set),
        ("Status", with_state and job_fields.stat(job)),
        ("Queue", with_state and job.queue),
        ("Job Priority", job.priority),
        ("Command", job_fields.command(job)),
        ("Job Description", job.description),
    )


def submission(job: Job) -> str:
    slots = FIELDS["NREQ_SLOT"](job)
    parts = (
        _listed(
            ("Submitted from host", job.origin or "-"),
            ("to Queue", job.queue),
            ("CWD", job.cwd),
            ("Output File", job.output),
            ("Error File", FIELDS["ERROR_FILE"](job)),
        ),
        f"{slots} Task(s)" if slots != 1 else "",
        _listed(("Requested Resources", job.require), ("Dependency Condition", job.after)),
    )
    return f"{stamp(job.submitted_at)}: {', '.join(filter(None, parts))};"


def start(job: Job, attempt: Attempt, verb: str) -> str:
    is_latest = attempt is job.attempts[-1] and job.workers
    hosts = job_fields.hosts(job) if is_latest else [host.worker for host in attempt.hosts]
    where = " ".join(f"<{host}>" for host in hosts)
    return f"{stamp(attempt.started_at)}: {verb} {where}, Execution CWD <{job.cwd}>;"


def ending(job: Job) -> Iterator[str]:
    if job.finished_at is None:
        return
    at = stamp(job.finished_at)
    used = f" The CPU time used is {job_fields.cpu_seconds(job):.1f} seconds." * bool(job.usage)
    if job.state == "succeeded":
        yield f"{at}: Done successfully.{used}"
        return
    yield f"{at}: Exited{f' with exit code {job.exit_code}' if job.exit_code else ''}.{used}"
    cause = job_fields.termination(job)
    yield f"{at}: Completed <exit>{f'; {cause}' if cause else ''}."


def print_usage(job: Job) -> None:
    if job.time_limit_ms:
        print(f"\n RUNLIMIT\n {FIELDS['RUNTIMELIMIT'](job)} min")
    if job.mem:
        print(f"\n MEMLIMIT\n {FIELDS['MEMLIMIT'](job)}")
    if peak := FIELDS["MAX_MEM"](job):
        print(f"\n MEMORY USAGE:\n MAX MEM: {peak}")
