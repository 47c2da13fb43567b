"""What a controller says of itself, without asking anyone."""

from xce.controller.core.replica import Replica
from xce.controller.core.setup import Setup
from xce.model.messages import ControllerStatus
from xce.model.version import RELEASE
from xce.model.views import ControllerRole, MemberView


def status_of(
    setup: Setup, replica: Replica, damage: str, longest_stall_ms: int, now: int, wall_ms: int
) -> ControllerStatus:
    raft, state = replica.raft, replica.state
    members = [
        MemberView(each.name, each.address, each.voter) for each in raft.log.membership.members
    ]
    founders = [MemberView(name, address, True) for name, address in setup.founders.items()]
    fenced_reason = explain_damage(damage) if damage else replica.fenced_reason(now)
    return ControllerStatus(
        cluster_name=setup.cluster_name,
        cluster_id=setup.cluster_id,
        name=setup.name,
        role=_role(replica),
        primary=raft.leader or "",
        term=raft.term,
        committed_lsn=raft.log.commit_lsn,
        applied_lsn=state.lsn,
        fenced=bool(fenced_reason),
        fenced_reason=fenced_reason,
        config_version=state.config.version,
        config_checksum=state.config.checksum,
        members=tuple(members or founders),
        time_ms=wall_ms,
        release=RELEASE,
        state_version=state.version,
        snapshot_lsn=raft.log.snapshot.point.lsn,
        slow_syncs=replica.writer.slow_syncs,
        longest_stall_ms=longest_stall_ms,
        digest=replica.chores.digest,
    )


def explain_damage(damage: str) -> str:
    return (
        f"its data is damaged ({damage}), and was left as it is. It repairs itself once the other "
        "controllers have a primary. If they never can, seed a new cluster from a backup."
    )


def _role(replica: Replica) -> ControllerRole:
    raft = replica.raft
    if raft.leadership:
        is_ready = replica.primary is not None and replica.primary.is_ready
        return ControllerRole.PRIMARY if is_ready else ControllerRole.CANDIDATE
    if not raft.is_voter:
        return ControllerRole.LEARNER
    return ControllerRole.CANDIDATE if raft.is_campaigning else ControllerRole.STANDBY
