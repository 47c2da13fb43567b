"""What a lease becomes at the site, and what the site's job means for the lease."""

import re

from msgspec.structs import replace

from xce.client.lease_results import format_lease
from xce.model import limits
from xce.model.attempts import AttemptId, Ending
from xce.model.job_ids import element_id, format_job_id, index_of, is_element
from xce.model.jobs import IndexRange, JobSpec, JobState, OnPartition
from xce.model.leases import Lease, LeaseEnd
from xce.model.record import Record
from xce.model.reservations import Reserve, Wanted
from xce.model.sessions import SessionId
from xce.model.values import Label
from xce.model.views import JobView

EXECUTOR_LABEL = "xce/executor"
USER_LABEL = "xce/user"
# The home has acted on these already, or they name something that only it has.
_HOMES_OWN = (
    *("priority", "tier", "dedicated", "require", "constraints", "hold", "after", "begin_ms"),
    *("retries", "retry_memory_percent", "checkpoint_method", "partition_delay_ms", "array_cap"),
)
_UNSET = {name: getattr(JobSpec(), name) for name in _HOMES_OWN}


class Charter(Record):
    """What an executor was started with."""

    name: str
    home: str  # The start of that cluster's id, since a site may serve several.
    pool: str
    site_queue: str = ""  # Empty means the site's default.
    site_pools: tuple[str, ...] = ()  # Empty means all.
    lease_ms: int = 120_000
    start_ms: int = 60_000
    smallest_millicpus: int = 0
    smallest_memory_bytes: int = 0
    allows_root: bool = False

    @property
    def mark(self) -> str:
        return f"{self.name}.{self.home}"


def key_of(charter: Charter, attempt: AttemptId) -> str:
    return f"{charter.mark}/{format_lease(attempt)}"


def attempt_of(charter: Charter, key: str) -> AttemptId | None:
    pattern = re.escape(charter.mark) + r"/([0-9]{1,12})(?:\.([0-9]{1,8}))?:([0-9]{1,9})"
    if not (match := re.fullmatch(pattern, key)):
        return None
    job_id = element_id(int(match[1]), int(match[2])) if match[2] else int(match[1])
    return AttemptId(job_id, int(match[3]))


def site_job_id(attempt: AttemptId, submitted_id: int) -> int:
    is_in_array = is_element(attempt.job_id)
    return element_id(submitted_id, index_of(attempt.job_id)) if is_in_array else submitted_id


def reservation_for(charter: Charter, lease: Lease, session: SessionId) -> Reserve:
    spec = lease.spec
    return Reserve(
        (Wanted(spec.millicpus, spec.memory_bytes, spec.gpus, lease.node, is_strict=True),),
        session,
        key=key_of(charter, lease.attempt),
        queue=charter.site_queue,
        project=spec.project,
        tolerations=spec.tolerations,
    )


def job_for(charter: Charter, lease: Lease, reservation: int, offered: set[str]) -> JobSpec:
    """`offered` are the node's resources. Any other, such as a licence, is counted at home."""
    spec, index = lease.spec, index_of(lease.attempt.job_id)
    labels = {each.name: each.value for each in spec.labels}
    labels |= {EXECUTOR_LABEL: charter.mark, USER_LABEL: lease.user}
    variables = f"XCE_LEASE={format_lease(lease.attempt)}\0XCE_LEASE_USER={lease.user}\0"
    return replace(
        spec,
        **_UNSET,
        environment=spec.environment + variables.encode(),
        queue="",  # Its reservation's.
        reservation=reservation,
        key=key_of(charter, lease.attempt),
        labels=tuple(Label(*each) for each in sorted(labels.items())),
        resources=tuple(each for each in spec.resources if each.name in offered),
        # Only an element is given `XCE_ARRAY_INDEX`, so one stays in an array of its own.
        array=(IndexRange(index, index),) if index >= 0 else (),
        # So a job that the site has lost is known to be gone.
        on_partition=OnPartition.STOP,
    )


def returned(attempt: AttemptId, why: str, avoid: tuple[Label, ...] = ()) -> LeaseEnd:
    return LeaseEnd(attempt, True, 0, why[: limits.REASON_CHARACTERS], avoid)


def result_of(attempt: AttemptId, view: JobView) -> LeaseEnd | None:
    """Of a finished job. None if it was cancelled or lost, which says nothing of the job itself."""
    if view.state is JobState.SUCCEEDED:
        return LeaseEnd(attempt)
    if view.state is not JobState.FAILED:
        return None
    last = view.attempts[-1] if view.attempts else None
    detail = f"job {format_job_id(view.id)} at the site"
    if not last or last.ending is not Ending.EXITED or last.signal:
        detail += f": {view.reason}"
    # One that exits with 0 when it is stopped at a limit has failed all the same.
    code = max(1, last.exit_code if last else 1)
    return LeaseEnd(attempt, False, code, detail[: limits.REASON_CHARACTERS])
