"""Sums up what the controllers say of themselves."""

from xce.client.cluster_results import ClusterStatus, Controller
from xce.client.core.peers import NO_ANSWER
from xce.client.core.survey import Sighting
from xce.client.result_base import to_time
from xce.model.messages import ControllerStatus, Expiry
from xce.model.views import ControllerRole, MemberView

HEALTHY, DEGRADED, NO_PRIMARY = 0, 1, 2


def summarise(sightings: list[Sighting], wall_offset_ms: int) -> ClusterStatus:
    """`wall_offset_ms` turns the sightings' times into this host's wall clock."""
    answered = {seen.status.name: seen for seen in sightings if seen.status}
    statuses = [seen.status for seen in answered.values() if seen.status]
    primary = _find_primary(statuses)
    members = primary.members if primary else _all_members(sightings)
    errors = {seen.address: seen.error for seen in sightings}

    def controller(member: MemberView) -> Controller:
        seen = answered.get(member.name)
        if seen is None or seen.status is None:
            error = errors.get(member.address) or NO_ANSWER
            return Controller(member.name or None, member.address, reachable=False, error=error)
        return _reachable(member, seen.status, seen.midpoint_ms + wall_offset_ms)

    if primary is None:
        health = NO_PRIMARY
    else:
        following = {status.name for status in statuses if _follows(status, primary)}
        whole = all(member.voter and member.name in following for member in members)
        health = HEALTHY if whole else DEGRADED
    return ClusterStatus(
        cluster=next((status.cluster_name for status in statuses), None),
        primary=primary.name if primary else None,
        health=health,
        controllers=tuple(map(controller, members)),
        warnings=tuple(dict.fromkeys(_warning(each) for s in statuses for each in s.expiries)),
    )


def _warning(expiry: Expiry) -> str:
    command = "xce certificate" if expiry.what.endswith("certificate") else "xce token create"
    when = f"{to_time(expiry.at_ms):%Y-%m-%d %H:%M} UTC"
    return f"{expiry.what} expires at {when}: replace it with `{command}`"


def _find_primary(statuses: list[ControllerStatus]) -> ControllerStatus | None:
    claims = [s for s in statuses if s.role == ControllerRole.PRIMARY and not s.fenced]
    if not claims:
        return None
    newest = max(claims, key=lambda status: status.term)
    names = {member.name for member in newest.members}
    superseded = any(status.term > newest.term and status.name in names for status in statuses)
    return None if superseded else newest


def _follows(status: ControllerStatus, primary: ControllerStatus) -> bool:
    return status is primary or (
        status.role == ControllerRole.STANDBY
        and not status.fenced
        and (status.primary, status.term) == (primary.name, primary.term)
    )


def _all_members(sightings: list[Sighting]) -> tuple[MemberView, ...]:
    """With no primary to say who belongs, everyone whom anyone lists."""
    members: dict[str, MemberView] = {}
    for seen in sightings:
        if seen.status:
            members |= {member.name: member for member in seen.status.members}
            members.setdefault(seen.status.name, MemberView(seen.status.name, seen.address, False))
    unnamed = (MemberView("", seen.address, False) for seen in sightings)
    return tuple(members.values()) or tuple(unnamed)


def _reachable(member: MemberView, status: ControllerStatus, wall_ms: int) -> Controller:
    return Controller(
        name=member.name,
        address=member.address,
        reachable=True,
        role=status.role.name.lower(),
        term=status.term,
        committed_lsn=status.committed_lsn,
        applied_lsn=status.applied_lsn,
        fenced=status.fenced,
        config_version=status.config_version,
        config_checksum=status.config_checksum,
        clock_skew_ms=status.time_ms - wall_ms,
        fenced_reason=status.fenced_reason or None,
        snapshot_lsn=status.snapshot_lsn,
        release=status.release,
        state_version=status.state_version,
        longest_stall_ms=status.longest_stall_ms,
        slow_syncs=status.slow_syncs,
    )
