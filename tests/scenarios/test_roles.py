"""Every request of the protocol, sent to a primary with a token of every role."""

import dataclasses

import pytest
from msgspec import inspect

from tests.scenarios.staging import Line
from tests.simulator.cluster import SimulatedCluster
from xce.model.errors import Status
from xce.model.identity import Identity, Role
from xce.model.messages import PeerHello, Ping
from xce.wire.bindings import REQUESTS

PEOPLE = {Role.USER, Role.OPERATOR, Role.ADMIN}

# Written apart from the product's table. No token may send a request that is not here.
MAY_SEND = {
    name: roles
    for names, roles in [
        ("Ping Probe", set(Role)),
        ("Submit SubmitMany ControlJobs WaitJobs ReadOutput", PEOPLE),
        ("ListJobs ListWorkers ListQueues ShowConfig", PEOPLE),
        ("ExplainJob RunTasks WaitTasks WriteInput", PEOPLE),
        ("ListHistory SummariseUsage ShowSharing", PEOPLE),
        ("ControlHosts ControlQueue", {Role.OPERATOR, Role.ADMIN}),
        ("ApplyConfig", {Role.ADMIN}),
        ("AddMember RemoveMember TransferPrimary TakeSnapshot TakeDigest", {Role.ADMIN}),
        ("ReconcileWorkers PruneJobs CreateBackup ListBackups ReadBackup Restore", {Role.ADMIN}),
        (
            "Join Heartbeat Report ReportLoad ReportUsage ReportCheckpoint",
            {Role.WORKER, Role.ADMIN},
        ),
    ]
    for name in names.split()
}
BLANKS = {
    inspect.IntType: 1,
    inspect.StrType: "x",
    inspect.BytesType: b"",
    inspect.BoolType: False,
    inspect.VarTupleType: (),
    inspect.UnionType: None,
}


def blank(kind):
    if isinstance(kind, inspect.StructType):
        return kind.cls(**{each.name: blank(each.type) for each in kind.fields if each.required})
    return next(iter(kind.cls)) if isinstance(kind, inspect.EnumType) else BLANKS[type(kind)]


def cluster_for(role):
    cluster = SimulatedCluster()
    for node in cluster.controllers.values():
        tokens = {"token": Identity("someone", role)}
        node.setup = dataclasses.replace(node.setup, authenticate=tokens.get)
    return cluster.start()


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name.lower())
@pytest.mark.parametrize("record", [each.record for each in REQUESTS])
def test_a_request_is_served_only_to_its_roles_and_a_refusal_changes_nothing(record, role):
    cluster = cluster_for(role)
    primary = cluster.primary
    line, before = Line(cluster, primary, "token"), (primary.raft.term, primary.raft.log.last_lsn)
    line.ask(Ping())
    status = getattr(line.ask(blank(inspect.type_info(record))), "status", Status.OK)
    roles = MAY_SEND.get(record.__name__, ())
    if role in roles:
        assert status not in (Status.FORBIDDEN, Status.UNSUPPORTED, Status.UNAUTHENTICATED)
    else:
        assert status is (Status.FORBIDDEN if roles else Status.UNSUPPORTED)
        assert (primary.raft.term, primary.raft.log.last_lsn) == before


def test_no_token_makes_its_holder_a_controller():
    cluster = cluster_for(Role.ADMIN)
    peer = cluster.standbys[0].raft.me
    line = Line(cluster, cluster.primary, "token", peer.name)
    assert line.ask(PeerHello(peer.name, peer.incarnation, "x:1", 1)).status is Status.FORBIDDEN
    cluster.until(lambda: not line.is_open)


@pytest.mark.parametrize("token", ["", "wrong"])
def test_without_a_known_token_nothing_is_served(token):
    cluster = cluster_for(Role.ADMIN)
    line = Line(cluster, cluster.primary, token)
    assert line.ask(Ping()).status is Status.UNAUTHENTICATED
    cluster.until(lambda: not line.is_open)
