"""Sensible sequences of requests, for the fuzzer to spoil. No step of them is refused."""

from tests.fuzz.examples import DEPENDENCIES, REQUIREMENTS
from tests.fuzz.rig import JOIN, LOAD, SITE, Pause, RawFrame, Restart, StageOwnBackup
from tests.wire.raw import raw_frame
from xce.model import access_messages as access
from xce.model import admin_messages as admin
from xce.model import messages
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.backups import RestoreStep
from xce.model.cron import ApplyCron, ControlCron, CronAction, CronDefinition, OnCollision
from xce.model.health import HealthCheck, ReportHealth
from xce.model.history_messages import ListHistory, SummariseUsage, UsagePeriod
from xce.model.identity import RequestId, Role
from xce.model.job_ids import element_id
from xce.model.jobs import (
    ActionOptions,
    Constraint,
    IndexRange,
    Input,
    JobAction,
    JobFilter,
    JobSpec,
    JobState,
    Variant,
)
from xce.model.launch import Fetch
from xce.model.service_messages import ApplyService, ControlService, ServiceAction
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.site_messages import (
    ChangeQuota,
    ControlHosts,
    ControlQueue,
    EndMaintenance,
    QueueAction,
    ScheduleMaintenance,
)
from xce.model.task_messages import InputTaken, RunTasks, TaskGroup, WaitTasks, WriteInput
from xce.model.tiers import Tier
from xce.model.values import Amount, Label, Reading
from xce.model.worker_messages import (
    Join,
    LiveUsage,
    Report,
    ReportCheckpoint,
    ReportLoad,
    ReportUsage,
)
from xce.model.workers import Gate, HostFacts

SCHEDULE = ("user", Pause(60))
USAGE = Usage(5, 6, 7, (100,))
ARRAY = (IndexRange(1, 3),)
FACTS = HostFacts(4, 2**30, "linux", "", 1, 9, 9, (Label("rack"),), (), (Amount("disks", 2),))


def submit(**fields):
    return "user", messages.Submit(JobSpec((b"true",), **fields))


def act(action, *job_ids, signal=0, where=None, **options):
    options = ActionOptions(**options) if options else None
    return "user", messages.ControlJobs(action, job_ids, signal, None, where, 0, options)


def modify(job_id, **changes):
    return act(JobAction.MODIFY, job_id, changes=JobSpec(**changes), changed=tuple(changes))


def report(job_id, exit_code=0, ending=Ending.EXITED, number=1, task=0, sender="w1"):
    result = AttemptResult(job_id, number, ending, exit_code, run_ms=9, task=task, usage=USAGE)
    return sender, Report((result,))


def serve(word, instances=2, **update):
    job = JobSpec(
        (word, b"{port.http}"),
        tier=Tier.PREFERRED,
        constraints=(Constraint("host", ("w2",), True), Constraint("host", limit=3)),
        ports=("http",),
        health=HealthCheck(port="http", path="/"),
    )
    rules = ServiceRules(1, links=(Label("home", "http://{host}:{port.http}/"),))
    settings = UpdateSettings(watch_ms=20, **update)
    return "user", ApplyService(ServiceDefinition("web", job, "prod", instances, rules, settings))


def steer(action, *instances, count=0):
    return "user", ControlService(action, "web", instances, count, "why")


NIGHTLY = CronDefinition(
    "nightly",
    "*/2 * * * * *",
    JobSpec((b"true",), array=ARRAY, tier=Tier.REVOCABLE),
    time_zone="Asia/Tokyo",
    on_collision=OnCollision.KILL,
)

STORIES = {
    "services": [
        ("operator", ChangeQuota("user", 9000)),
        serve(b"one"),
        SCHEDULE,
        ("w1", ReportHealth(1, 1, True)),
        ("w1", ReportHealth(2, 1, True)),
        SCHEDULE,
        serve(b"two", 3, pulse_ms=5000),
        steer(ServiceAction.PULSE),
        SCHEDULE,
        ("w1", ReportHealth(3, 1, False, "refused")),
        report(3, 143, Ending.STOPPED),
        SCHEDULE,
        steer(ServiceAction.SCALE, count=3),
        steer(ServiceAction.RESTART, 0),
        ("operator", ScheduleMaintenance("w1", duration_ms=50, requeue=True)),
        SCHEDULE,
        serve(b"three", 3, only=(1,)),
        steer(ServiceAction.PAUSE),
        steer(ServiceAction.ROLL_BACK),
    ],
    "cron": [
        ("user", ApplyCron(NIGHTLY)),
        ("user", Pause(2100)),
        ("user", ControlCron(CronAction.RUN, "prod/nightly")),
        ("user", Pause(1100, 600_000)),
        submit(fetch=(Fetch("file:///data.tar", extract=True),), partition_delay_ms=50),
        ("operator", ScheduleMaintenance("all", 1_900_000_000_000, 1_900_000_001_000)),
        ("operator", EndMaintenance("w1")),
    ],
    "retries": [
        submit(name="first", retries=2, memory_bytes=2**20, retry_memory_percent=200, key="k"),
        SCHEDULE,
        ("w1", ReportUsage((LiveUsage(AttemptId(1, 1), USAGE),))),
        ("user", messages.ReadOutput(1, 0, messages.Stream.STDOUT, wait_ms=50)),
        ("w1", messages.Output(1, b"text", False)),
        report(1, 137, Ending.MEMORY_LIMIT),
        ("user", Pause(3000)),
        report(1, number=2),
        ("user", messages.WaitJobs((1,), 10)),
        act(JobAction.REQUEUE, 1),
        SCHEDULE,
        report(1, 30, number=3),
    ],
    "history": [
        submit(name="first", project="chip", labels=(Label("row", "a"),), job_set="all"),
        submit(array=ARRAY, time_limit_ms=5000),
        SCHEDULE,
        report(1),
        report(element_id(2, 1), 3),
        act(JobAction.CANCEL, where=JobFilter(states=(JobState.RUNNING,))),
        report(element_id(2, 2), 143, Ending.STOPPED),
        report(element_id(2, 3), 143, Ending.STOPPED),
        ("admin", admin.PruneJobs(0)),
        ("user", Pause(1500, 86_400_000)),
        ("user", ListHistory(JobFilter(name="f*", labels=(Label("row"),)), 1, limit=1)),
        ("user", ListHistory(array=2, limit=1)),
        ("user", SummariseUsage(since_ms=1, period=UsagePeriod.WEEK, time_zone="Asia/Tokyo")),
        ("user", messages.ListJobs((1, 2))),
        submit(array=ARRAY, after='done("first") && ended(2[*])'),
    ],
    "dependencies": [
        submit(name="first", array=ARRAY, array_cap=2),
        submit(array=ARRAY, after=DEPENDENCIES[2]),
        submit(hold=True, begin_ms=1_800_000_002_000, script=b"true", environment=b"A=1\0"),
        SCHEDULE,
        report(element_id(1, 1)),
        modify(3, after="ended(2)", priority=3, queue="night", millicpus=500),
        act(JobAction.RELEASE, 3),
        act(JobAction.HOLD, element_id(2, 2)),
        modify(1, array_cap=3),
        ("user", messages.ListJobs(array=2, limit=2)),
        ("user", messages.SubmitMany((JobSpec(),), (Variant(0, (b"true",), key="k"),))),
    ],
    "tasks": [
        submit(
            minimum_tasks=2,
            maximum_tasks=4,
            gpus=1,
            resources=(Amount("licence", 1), Amount("metered", 1)),
            require=REQUIREMENTS[4],
            tolerations=(Label("spare"),),
            input=Input.PIPE,
        ),
        SCHEDULE,
        ("user", RunTasks(1, 0, (TaskGroup("w1", 1), TaskGroup("w2", 1)), (b"true",), notify=True)),
        ("w1", ReportUsage((LiveUsage(AttemptId(1, 1, 1), USAGE),))),
        ("user", WaitTasks(1, 1, 1, 2, 1, 100)),
        ("user", WriteInput(1, 1, 0, b"text")),
        ("w1", InputTaken(4)),
        report(1, task=1),
        report(1, task=2, sender="w2"),
        ("user", Pause(1100)),
        report(1),
    ],
    "preemption": [
        submit(millicpus=4000, time_limit_ms=9000),
        submit(millicpus=3000, queue="night"),
        submit(queue="watched", require="order[r1m] rusage[mem=5]"),
        SCHEDULE,
        submit(millicpus=7000, queue="urgent"),
        SCHEDULE,
        report(2, 143, Ending.STOPPED),
        SCHEDULE,
        ("w1", ReportLoad((Reading("r1m", 10.0), Reading("mem", 50.0)))),
        ("user", Pause(1100)),
        modify(1, time_limit_ms=8000),
        act(JobAction.SIGNAL, 1, signal=10),
        ("w1", LOAD),
    ],
    "checkpoints": [
        submit(checkpoint_method="solver", warning_signal=10, warning_ms=5, time_limit_ms=9000),
        SCHEDULE,
        act(JobAction.SUSPEND, 1),
        act(JobAction.RESUME, 1),
        act(JobAction.CHECKPOINT, 1, kill=True),
        ("w1", ReportCheckpoint(1, 1, 1, b"/saved")),
        report(1, 143, Ending.STOPPED),
        act(JobAction.RELEASE, 1),
        SCHEDULE,
        ("w1", Pause(12_000)),
        ("w1", JOIN),
    ],
    "upkeep": [
        ("user", messages.Submit(JobSpec((b"true",)), RequestId(7, 1, 1, 1))),
        ("operator", ControlHosts(Gate.DRAINING, "w*", "disks", True)),
        ("operator", ControlQueue(QueueAction.CLOSE, "night", "upkeep")),
        ("admin", access.CreateToken("ab" * 32, "guest", Role.USER, 60_000)),
        ("admin", access.ListTokens()),
        ("admin", admin.TakeSnapshot()),
        ("admin", admin.CreateBackup()),
        ("admin", admin.ListBackups()),
        ("admin", messages.ApplyConfig(SITE.replace("slots = 32", "slots = 1"))),
        ("admin", Restart()),
        ("w1", JOIN),
        ("admin", admin.ReconcileWorkers("w1")),
        ("admin", access.ListChanges()),
    ],
    "hosts": [
        ("admin", messages.ApplyConfig(SITE.replace("100%", "90%"))),
        ("w1", Join(FACTS, "journal", (AttemptId(9, 1),))),
        report(9, 143, Ending.STOPPED),
        ("w1", ReportLoad((*LOAD.readings, Reading("tmp", 900.0), Reading("swp", 9.0)))),
        submit(require=REQUIREMENTS[5], resources=(Amount("disks", 1),), memory_bytes=1),
        submit(require=REQUIREMENTS[5], resources=(Amount("metered", 3),), time_limit_ms=50),
        submit(require=REQUIREMENTS[2]),
        submit(minimum_tasks=2, maximum_tasks=9, require=REQUIREMENTS[6], memory_bytes=1),
        SCHEDULE,
        ("w1", ReportUsage((LiveUsage(AttemptId(1, 1), USAGE),))),
        ("user", messages.ExplainJob(2)),
    ],
    "restore": [
        submit(array=ARRAY, array_cap=1, script=b"true"),
        submit(after="done(1)"),
        submit(),
        SCHEDULE,
        ("admin", StageOwnBackup()),
        ("admin", messages.ListJobs(staged=True, array=1)),
        ("admin", admin.Restore(RestoreStep.DROP_JOBS, job_ids=(3,))),
        ("admin", admin.Restore(RestoreStep.COMMIT)),
        ("w1", JOIN),
        act(JobAction.RELEASE, 1, 2),
        SCHEDULE,
        report(element_id(1, 1), number=1001),
    ],
    "base protocol": [
        (sender, RawFrame(raw_frame(opcode=opcode, **fields)))
        for sender, opcode, fields in [
            ("user", "jobsub", {"submit": {"description": {"launch": {"cmdline": "true"}}}}),
            ("user", "get", {"get": {"table": 2, "byMatch": None, "match": {"jobId": 1}}}),
            ("w1", "jobrusage", {"update": {"jobUsage": {"jobId": 1, "pids": [7]}}}),
            ("user", "jobcontrol", {"jobControl": {"jobId": 1, "signal": {"number": 10}}}),
        ]
    ],
}
