"""What a large site looks like, without its processes."""

from xce.client.core.survey import Sighting
from xce.model.messages import ControllerStatus
from xce.model.values import LOAD_INDICES, Reading
from xce.model.views import ControllerRole, MemberView, WorkerView
from xce.model.workers import HostFacts, WorkerState

MEMBERS = tuple(MemberView(f"c{number}", f"host{number}:7301", True) for number in (1, 2, 3))
LOAD = tuple(Reading(name, 2) for name in LOAD_INDICES)


def worker(number, state=WorkerState.OK, cpus_used=0):
    facts = HostFacts(cpus=8, memory_bytes=2**34)
    return WorkerView(f"node{number:04}", state, 0, facts, cpus_used * 1000, 0, 0, True, load=LOAD)


def sighting(member, role=ControllerRole.STANDBY, lsn=100, answer=None, **others):
    status = ControllerStatus(
        *("lab", "id", member.name, role, "c1", 4, lsn, lsn, False, "", 1, "", MEMBERS),
        **{"time_ms": 0, "release": "1", "state_version": 1, "snapshot_lsn": 0, "slow_syncs": 0}
        | others,
    )
    return Sighting(member.address, status, answer=answer)


def degraded(**others):
    """The second controller is 30 entries behind, and the third is down."""
    return [
        sighting(MEMBERS[0], ControllerRole.PRIMARY, **others),
        sighting(MEMBERS[1], lsn=70, time_ms=-2500),
        Sighting(MEMBERS[2].address, error="connection refused"),
    ]
