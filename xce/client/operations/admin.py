"""Operations that resize, check and tidy the cluster. All need an admin's token."""

from xce.client.admin_results import ControllerDigest, Snapshot, Verification
from xce.client.base import BaseClient, monotonic_ms
from xce.client.core.survey import Sighting
from xce.client.operations.steps import Operation, Pause, SurveyControllers, ask
from xce.client.timeouts import Duration
from xce.client.values import check_text
from xce.model import admin_messages as admin
from xce.model import limits
from xce.model.addresses import join_address, split_address
from xce.model.errors import Refused, Status
from xce.model.messages import ControllerStatus, Done, Probe
from xce.model.text import check_name
from xce.model.units import parse_duration
from xce.model.views import MemberView

_POLL_MS = 50


def _members() -> Operation[tuple[MemberView, ...]]:
    return (yield from ask(Probe(), ControllerStatus)).members


def _name(name: str) -> str:
    check_name(check_text(name, "The name", 4 * limits.NAME_CHARACTERS), "controller")
    return name


def add_controller(client: BaseClient, name: str, address: str) -> Operation[None]:
    """Add a learner. It becomes a voter by itself, once it is running and has caught up."""
    address = join_address(*split_address(check_text(address, "The address", 1024)))
    yield from ask(admin.AddMember(_name(name), address), Done)


def remove_controller(client: BaseClient, name: str) -> Operation[None]:
    """Remove a controller, dead or alive. It is refused if the rest would have no quorum."""
    request = admin.RemoveMember(_name(name))
    was_member = any(member.name == name for member in (yield from _members()))
    try:
        yield from ask(request, Done)
    except Refused as error:
        # A copy that was sent before a failover may already have removed it.
        if not (was_member and error.status == Status.NOT_FOUND):
            raise


def transfer_primary(client: BaseClient, name: str) -> Operation[None]:
    """Make that controller the primary, and return once it has taken over."""
    yield from ask(admin.TransferPrimary(_name(name)), Done)


def snapshot(client: BaseClient) -> Operation[Snapshot]:
    """Have every controller take a snapshot, and return once the primary's is stored."""
    taken = yield from ask(admin.TakeSnapshot(), admin.SnapshotTaken)
    return Snapshot(taken.lsn, taken.size)


def verify(client: BaseClient) -> Operation[Verification]:
    """Have every controller digest its state at one LSN, and compare the digests."""
    wanted = yield from ask(admin.TakeDigest(), admin.Digest)
    members = yield from _members()
    deadline_ms = monotonic_ms() + client.timeout * 1000
    while True:
        sightings: list[Sighting] = yield SurveyControllers()
        statuses = {seen.status.name: seen.status for seen in sightings if seen.status}
        found = [statuses[member.name] for member in members if member.name in statuses]
        is_pending = any(not each.fenced and each.digest.lsn < wanted.lsn for each in found)
        if not is_pending or monotonic_ms() >= deadline_ms:
            break
        yield Pause(_POLL_MS)
    digests = tuple(_compare(each.name, statuses.get(each.name), wanted) for each in members)
    return Verification(not any(each.error for each in digests), wanted.lsn, digests)


def _compare(name: str, status: ControllerStatus | None, wanted: admin.Digest) -> ControllerDigest:
    if status is None:
        return ControllerDigest(name, None, "it can't be reached")
    if status.digest.lsn != wanted.lsn:
        why = status.fenced_reason or "it is behind, or is being verified by someone else"
        return ControllerDigest(name, None, f"it gave no digest at that LSN: {why}")
    error = None if status.digest == wanted else "its state differs from the primary's"
    return ControllerDigest(name, status.digest.digest, error)


def reconcile(client: BaseClient, worker: str | None = None) -> Operation[int]:
    """Have one worker, or all, join again, which compares what they run with the state.

    Returns how many were connected. The others are compared when they return.
    """
    name = check_text(worker, "The worker", 4 * limits.HOST_NAME_CHARACTERS)
    return (yield from ask(admin.ReconcileWorkers(name), admin.Counted)).count


def prune(client: BaseClient, older_than: Duration = 0) -> Operation[int]:
    """Forget the jobs that finished at least that long ago, and return how many."""
    older_than_ms, began_ms, total = parse_duration(older_than), monotonic_ms(), 0
    while True:
        # The cut-off stands still, or a busy cluster would never run out of jobs to prune.
        request = admin.PruneJobs(older_than_ms + monotonic_ms() - began_ms)
        count = (yield from ask(request, admin.Counted)).count
        if not count:
            return total
        total += count
