"""Every request of the protocol, sent to a primary with a token of every role."""

import dataclasses
from typing import get_args

import pytest
from msgspec import inspect
from msgspec.structs import replace

from tests.scenarios.staging import Line
from tests.simulator.cluster import SimulatedCluster, by_digest
from xce.controller.core.rights import RULES, Reach
from xce.model.cron import ApplyCron, ControlCron, CronAction, CronDefinition, ListCron
from xce.model.errors import Status
from xce.model.identity import Identity, Role
from xce.model.jobs import ActionOptions, JobAction, JobSpec
from xce.model.messages import ControlJobs, PeerHello, Ping, Submit
from xce.model.reservations import EmptyCache, ReleaseReservations, Reserve
from xce.model.service_messages import (
    ApplyService,
    ControlService,
    DiffService,
    ListServices,
    ListUpdates,
    ServiceAction,
    ShowService,
)
from xce.model.services import ServiceDefinition
from xce.model.site_messages import ControlQueue
from xce.raft.messages import Message
from xce.wire.bindings import REQUESTS

PEOPLE = {Role.USER, Role.OPERATOR, Role.ADMIN}
OPERATORS = {Role.OPERATOR, Role.ADMIN}

# Written apart from the product's table. No token may send a request that is not here.
MAY_SEND = {
    name: roles
    for names, roles in [
        ("Ping Probe", PEOPLE | {Role.WORKER, Role.API}),
        ("Submit SubmitMany ControlJobs WaitJobs ReadOutput", PEOPLE),
        ("ListJobs ListWorkers ListQueues ShowConfig", PEOPLE),
        ("ExplainJob RunTasks WaitTasks WriteInput BrowseFiles", PEOPLE),
        ("ListHistory SummariseUsage ShowSharing", PEOPLE),
        ("ReadPresent ReadNews ReadVitals ReadTrend ShowCaller", PEOPLE),
        ("ApplyService ControlService DiffService ShowService ListServices ListUpdates", PEOPLE),
        ("ApplyCron ControlCron ListCron ListOwners", PEOPLE),
        ("ChangeQuota ScheduleMaintenance EndMaintenance", {Role.OPERATOR, Role.ADMIN}),
        ("SetLogLevel SetWorkersLogLevel", {Role.ADMIN}),
        ("ControlQueue", PEOPLE),  # A user, only for a queue that names them.
        ("ControlHosts ListChanges", {Role.OPERATOR, Role.ADMIN}),
        ("ApplyConfig CreateToken RevokeToken ListTokens", {Role.ADMIN}),
        ("AddMember RemoveMember TransferPrimary TakeSnapshot TakeDigest", {Role.ADMIN}),
        ("ReconcileWorkers PruneJobs CreateBackup ListBackups ReadBackup Restore", {Role.ADMIN}),
        (
            "Join Report ReportLoad ReportUsage ReportCheckpoint ReportHealth ReportVolumes",
            {Role.WORKER, Role.ADMIN},
        ),
        ("Heartbeat", {Role.WORKER} | OPERATORS),
        ("OpenSession ControlSession PollSession SendMessage AnswerOffers ListSessions", PEOPLE),
        ("Reserve RenewReservation ReleaseReservations EmptyCache ListReservations", PEOPLE),
        ("ListLoans ListRoles ListProviders ReadTable", PEOPLE),
        ("ChangeRole ActForRole DescribeSite LeaseJobs RenewLeases EndLeases", OPERATORS),
        ("DispatchJobs SetReasons JoinAsScheduler PlaceJobs GiveReasons", OPERATORS),
        ("DescribeSupply ReportHost", OPERATORS),
    ]
    for name in names.split()
}
# Beside Raft's: between controllers, and from one to a client or a worker.
NOT_FOR_TOKENS = """PeerHello FetchHistory HistoryRows ControllerList TaskNotice
    StartAttempt StopAttempt SignalAttempt AdjustAttempt CheckpointAttempt CheckHealth
    SchedulerConfig SchedulerWorkerPage SchedulerJobPage NewSchedulerJobs SchedulerJob JobStarted
    JobExited JobFailed ValuesChanged SchedulerQueue DispatchFailed"""
RENAMING = ActionOptions(changes=JobSpec(name="new"), changed=("name",))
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
        node.setup = dataclasses.replace(node.setup, tokens=by_digest(tokens))
    return cluster.start()


def test_every_request_has_a_rule_or_is_not_for_tokens():
    records = {each.record for each in REQUESTS}
    unruled = {each.__name__ for each in records - RULES.keys() if each not in get_args(Message)}
    assert unruled == set(NOT_FOR_TOKENS.split())
    assert {record.__name__: rule.roles for record, rule in RULES.items()} == MAY_SEND


@pytest.mark.parametrize(
    "role", [each for each in Role if each is not Role.HOST], ids=lambda role: role.name.lower()
)
@pytest.mark.parametrize("record", [each.record for each in REQUESTS])
def test_a_request_is_served_only_to_its_roles_and_a_refusal_changes_nothing(record, role):
    cluster = cluster_for(role)
    primary = cluster.primary
    line, before = Line(cluster, primary, "token"), (primary.raft.term, primary.raft.log.last_lsn)
    line.ask(Ping())
    status = getattr(line.ask(blank(inspect.type_info(record))), "status", Status.OK)
    roles = MAY_SEND.get(record.__name__, ())
    if (record, role) == (EmptyCache, Role.USER):  # Of every queue.
        assert status is Status.FORBIDDEN
    elif role in roles:
        assert status not in (Status.FORBIDDEN, Status.UNSUPPORTED, Status.UNAUTHENTICATED)
    else:
        assert status is (Status.FORBIDDEN if roles else Status.UNSUPPORTED)
        assert (primary.raft.term, primary.raft.log.last_lsn) == before


def requests_about(job_id):
    """Each request that names a job or a queue, and so may be about someone else's."""
    for record, rule in RULES.items():
        body, names = blank(inspect.type_info(record)), record.__struct_fields__
        values = {"job_id": job_id, "job_ids": (job_id,), "queue": "normal"}
        if record is Reserve:  # Its queue is where its own reservation is to wait.
            continue
        if rule.roles == PEOPLE and (
            named := {each: values[each] for each in names if each in values}
        ):
            for action in JobAction if record is ControlJobs else [None]:
                more = (
                    {"action": action, "signal": 10, "options": RENAMING}
                    if action is not None
                    else {}
                )
                yield replace(body, **named, **more), rule.reach


@pytest.mark.parametrize(
    ("asker", "reaches"),
    [
        ("user", {Reach.ALL, Reach.OPERATED, Reach.OWNED}),
        ("layout", {Reach.ALL, Reach.OPERATED}),  # The queue's operator.
        ("admin", {Reach.ALL, Reach.OPERATED}),
        ("guest", {Reach.ALL}),
    ],
)
def test_a_request_reaches_another_users_job_only_as_far_as_its_rule_says(asker, reaches):
    cluster = SimulatedCluster(1).start(settings='queues.normal.operators = ["layout"]')
    job_id = cluster.new_client(token="user").call(Submit(cluster.spec())).job_id
    line, requests = Line(cluster, cluster.primary, asker), list(requests_about(job_id))
    public = {type(body).__name__ for body, reach in requests if reach is Reach.ALL}
    assert public == {"ListJobs", "WaitJobs", "ExplainJob", "ReadTable"}
    for body, reach in requests:
        is_allowed = reach in reaches
        if getattr(body, "action", None) is JobAction.FORCE_END:
            is_allowed = asker == "admin"
        elif isinstance(body, ControlQueue | EmptyCache | ReleaseReservations) and asker == "user":
            is_allowed = False
        status = getattr(line.ask(body), "status", Status.OK)
        assert (status is not Status.FORBIDDEN) == is_allowed, body


@pytest.mark.parametrize(
    ("asker", "may"), [("user", True), ("layout", True), ("admin", True), ("guest", False)]
)
def test_anyone_sees_a_service_without_its_secrets_and_few_control_it(asker, may):
    cluster = SimulatedCluster(1).start(settings='queues.normal.operators = ["layout"]')
    owner, job = cluster.new_client(token="user"), cluster.spec(environment=b"KEY=secret\0")
    owner.call(ApplyService(ServiceDefinition("web", job)))
    owner.call(ApplyCron(CronDefinition("web", "@yearly", replace(job, script=b"secret"))))
    line = Line(cluster, cluster.primary, asker)
    for body in (ShowService("web"), ListServices(), ListUpdates("web", 1), ListCron()):
        assert "web" in (answer := repr(line.ask(body))) and "secret" not in answer
    other = replace(job, environment=b"")
    assert ("secret" in repr(line.ask(DiffService(ServiceDefinition("web", other))))) == (
        asker == "user"
    )
    for body in (
        *(ControlService(action, "user/prod/web") for action in ServiceAction),
        *(ControlCron(action, "user/prod/web") for action in CronAction),
    ):
        assert (getattr(line.ask(body), "status", None) is not Status.FORBIDDEN) == may, body


def test_a_hosts_token_opens_no_connection():
    cluster = cluster_for(Role.HOST)
    assert Line(cluster, cluster.primary, "token").ask(Ping()).status is Status.UNAUTHENTICATED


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
