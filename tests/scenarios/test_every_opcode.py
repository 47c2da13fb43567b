"""Each of the base protocol's opcodes does its work in one story, or is listed as reserved."""

from tests.scenarios.staging import (
    SMALL_LOG,
    Line,
    Tap,
    fail_over,
    hand_over,
    leave_behind,
    until_running,
)
from tests.scenarios.test_base_scheduler import Mirror, on
from tests.simulator.cluster import SimulatedCluster
from tests.wire.raw import body_of
from tests.wire.test_protocol_tables import table
from xce.model import messages
from xce.model.jobs import JobAction, JobState
from xce.model.site_messages import ControlHosts, ControlQueue, QueueAction
from xce.model.task_messages import RunTasks, TaskGroup
from xce.model.workers import Gate
from xce.wire import bindings
from xce.wire.loading import OPCODES

SITE = SMALL_LOG + '[queues.normal]\n[queues.ceded]\nscheduler = "one"\n'


def test_each_is_used_or_reserved():
    cluster = SimulatedCluster()
    tap, call = Tap(cluster), cluster.client.call
    cluster.start(workers=1, settings=SITE)
    assert Line(cluster, cluster.primary).ask(messages.Ping()) == messages.Done()
    assert call(messages.Probe()).cluster_name == "lab"
    assert call(messages.ShowConfig()).text == SITE
    call(ControlQueue(QueueAction.CLOSE, "ceded"))
    assert [each.open for each in call(messages.ListQueues()).queues].count(False) == 1
    call(ControlQueue(QueueAction.OPEN, "ceded"))

    line = Mirror(cluster)
    job_id = cluster.submit(10**6, queue="ceded")
    cluster.until(lambda: job_id in line.jobs)
    reasons = {"jobs": [{"jobId": job_id, "reasons": {"cause": 900}}]}
    line.ask(body_of("setpreason", setPendingReasons=reasons))
    assert "reason 900" in call(messages.ExplainJob(job_id)).reason
    line.ask(body_of("clrpreason", clearPendingReasons={"jobIds": [job_id]}))
    assert "reason 900" not in call(messages.ExplainJob(job_id)).reason
    line.place(on(job_id))
    until_running(cluster, job_id)
    assert call(RunTasks(job_id, 0, (TaskGroup("w1", 1),), (b"run", b"1", b"0"))).count == 1
    cluster.workers["w1"].load["r1m"] = 0.5
    cluster.world.run_for(5000)  # For heartbeats, load and usage.
    call(messages.ControlJobs(JobAction.CANCEL, (job_id,)))
    cluster.finish(job_id)
    assert call(messages.ListJobs()).jobs[0].state is JobState.CANCELLED
    call(ControlHosts(Gate.CLOSED, "w1"))
    assert cluster.checker.state.workers["w1"].gate is Gate.CLOSED

    leave_behind(cluster, chunks=1).start()
    cluster.settle()
    fail_over(cluster)
    cluster.settle()
    hand_over(old := cluster.primary, successor := cluster.standbys[0])
    assert cluster.elect(besides=old) is successor

    used = {"reply", "setpreason", "clrpreason"}  # These have no binding of their own.
    sent = {type(each.body) for each in tap.frames}
    used |= {each.opcode for each in bindings.REQUESTS if each.record in sent}
    reserved = {name for _, name, _ in table("Reserved")}
    base = {name for name, number in OPCODES.items() if number <= 40}
    assert (len(base), base - used) == (41, reserved)
