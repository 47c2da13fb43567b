"""The agent's decisions: events in, effects out."""

from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from xce.model import limits
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobSpec
from xce.model.messages import Credentials, Done, Reply, Request
from xce.model.site import CheckpointMethod
from xce.model.task_messages import WriteInput
from xce.model.values import Amount, Label
from xce.model.worker_messages import (
    AdjustAttempt,
    CheckpointAttempt,
    Contact,
    Heartbeat,
    Join,
    LiveUsage,
    Report,
    ReportCheckpoint,
    Sensor,
    StartAttempt,
    StopAttempt,
)
from xce.model.workers import HostFacts
from xce.wire.codec import encode
from xce.worker.core.agent import ATTEMPTS_IN_A_FIRST_FRAME, AgentCore
from xce.worker.core.agent_effects import (
    Dial,
    GiveUp,
    HangUp,
    Log,
    Measure,
    RetainOutput,
    RunSensors,
    Send,
    ToKeeper,
)
from xce.worker.core.keeper_messages import Checkpoints, Contacted, Forget, Inventory, Results, Stop

CREDENTIALS, FACTS = Credentials("w1", "token", "cluster"), HostFacts(4, 1024)
CONTACT = Contact(5, 2000, 310_000, 60_000)
A, B = AttemptId(1, 1), AttemptId(2, 1)
RESULT = AttemptResult(2, 1, Ending.EXITED, 0)


def only(kind, effects):
    return [effect for effect in effects if isinstance(effect, kind)]


class Host:
    def __init__(self, results=(), learned=(), facts=FACTS, running=(A,)):
        self.core = AgentCore(CREDENTIALS, facts, ("a:1", "b:1", "c:1"), learned, Random(1))
        self.now_ms, self.dials, self.sent, self.warnings = 0, [], [], []
        assert self.core.next_deadline() is None and self.core.on_timer(0) == []
        self.note(self.core.on_keeper_message(Inventory("j", 5, running, results), 0))

    def note(self, effects):
        self.dials += [(self.now_ms, dial) for dial in only(Dial, effects)]
        self.sent += [send.frame for send in only(Send, effects)]
        self.warnings += [log.text for log in only(Log, effects) if log.warning]
        return effects

    @property
    def dial(self):
        return self.dials[-1][1]

    def last(self, kind):
        return next(frame for frame in reversed(self.sent) if isinstance(frame.body, kind))

    def wait(self):
        self.now_ms = max(self.now_ms, self.core.next_deadline())
        return self.note(self.core.on_timer(self.now_ms))

    def frame(self, frame):
        return self.note(self.core.on_frame(self.dial.link, frame, self.now_ms))

    def answer(self, kind, body):
        return self.frame(Reply(self.last(kind).seq, body))

    def join(self, answer=CONTACT):
        self.note(self.core.on_connected(self.dial.link, self.now_ms))
        return self.answer(Join, answer)

    def close(self, **options):
        return self.note(self.core.on_closed(self.dial.link, "refused", self.now_ms, **options))


def start(term=5, journal="j", job_id=9):
    return Request(1, StartAttempt(term, journal, job_id, 1, "u", JobSpec((b"true",))))


def test_it_joins_with_the_whole_inventory_and_then_reports():
    host = Host((RESULT,))
    host.join()
    assert host.sent[0] == Request(1, Join(FACTS, "j", (A, B), ended=1), CREDENTIALS)
    assert host.last(Report).body == Report((RESULT,))
    assert host.answer(Report, Done()) == [RetainOutput((B,), 60_000), ToKeeper(Forget((B,)))]
    assert not host.core.holds(B) and host.core.runs(A)


@pytest.mark.parametrize("count", [ATTEMPTS_IN_A_FIRST_FRAME, 20_000])
def test_its_first_frame_is_within_the_limit_however_much_it_holds(count):
    name = "n" * limits.NAME_CHARACTERS
    labels = (Label(name, "𝄞" * limits.LABEL_CHARACTERS),) * limits.LABELS
    amounts = (Amount(name, 1),) * limits.LABELS
    facts = replace(FACTS, labels=labels, taints=labels, resources=amounts)
    attempts = tuple(AttemptId(1, 1, task) for task in range(count))
    host = Host(facts=facts, running=attempts)
    host.join()
    assert host.sent[0].credentials == CREDENTIALS
    assert len(encode(host.sent[0])) <= limits.FIRST_FRAME_BYTES
    assert host.last(Join).body.attempts == attempts
    assert host.core.has_joined


def test_the_lease_counts_from_when_the_heartbeat_was_sent():
    host = Host()
    host.join()
    host.wait()
    host.now_ms += 300
    assert host.answer(Heartbeat, CONTACT) == [ToKeeper(Contacted(5, 2000, 310_000))]
    assert host.core.next_deadline() == 4000


def test_starts_are_taken_only_when_joined_for_this_journal_and_term_and_once():
    host = Host()
    host.note(host.core.on_connected(host.dial.link, 0))
    assert host.frame(start()) == []
    host.answer(Join, CONTACT)
    assert host.frame(start(term=4)) == host.frame(start(journal="other")) == []
    assert host.frame(start(job_id=1)) == []
    assert [effect.message.attempt for effect in host.frame(start())] == [AttemptId(9, 1)]
    assert host.frame(start()) == []
    assert host.frame(Request(1, StopAttempt(5, 7, 1, 10))) == [ToKeeper(Stop(AttemptId(7, 1), 10))]

    old_link, host.now_ms = host.dial.link, 1000
    host.close()
    host.join()
    assert host.core.on_frame(old_link, start(job_id=10), 1000) == []
    assert host.last(Join).body.attempts == (A, AttemptId(7, 1), AttemptId(9, 1))


def test_a_primary_of_a_past_term_is_left():
    host = Host()
    effects = host.join(Contact(4, 2000, 310_000, 0))
    assert effects == [HangUp(1), Dial(2, "b:1")] and not host.core.has_joined


def test_a_close_is_redialled_at_once_and_a_redirect_is_followed():
    host = Host((RESULT,))
    host.join()
    host.now_ms = 100
    host.close()
    host.join(Refusal(Status.NOT_PRIMARY, "standby", "new:1"))
    host.join()
    assert [(at, dial.address) for at, dial in host.dials[1:]] == [(100, "a:1"), (100, "new:1")]
    assert sum(frame.body == Report((RESULT,)) for frame in host.sent) == 2
    assert host.warnings == []


def test_pauses_are_short_in_a_failover_and_never_pass_the_heartbeat_interval():
    host = Host()
    host.join()
    while host.now_ms < 200_000:
        if not only(Dial, host.close()):
            host.wait()
    pauses = [(at, later - at) for (at, _), (later, _) in pairwise(host.dials) if later > at]
    assert all(10 <= pause <= 63 for at, pause in pauses if at < 1000)
    assert all(1000 <= pause <= 2000 for at, pause in pauses if at > 40_000)
    assert len({pause for _, pause in pauses[-10:]}) > 5
    assert len(host.warnings) == 1 and "no primary among a:1, b:1, c:1" in host.warnings[0]


def test_a_frozen_primary_is_given_up_and_not_tried_while_the_others_elect():
    host = Host()
    host.join()
    host.note(host.core.on_keeper_message(Results((RESULT,)), 0))
    host.wait()
    assert (host.now_ms, host.sent[-1].body) == (500, Heartbeat())
    host.wait()
    assert host.now_ms == 1500
    while host.now_ms < 2500:
        if not only(Dial, host.join(Refusal(Status.NOT_PRIMARY, "standby", "a:1"))):
            host.wait()
    assert {dial.address for _, dial in host.dials[1:]} == {"b:1", "c:1"}


def test_an_unanswered_dial_or_join_is_given_up():
    host = Host()
    assert host.wait() == [HangUp(1), Dial(2, "b:1")]
    host.note(host.core.on_connected(2, host.now_ms))
    assert host.wait() == [HangUp(2), Dial(3, "c:1")] and host.now_ms == 2000


def test_reports_are_bounded_and_sent_again_until_done():
    count = 5 * limits.RESULTS_PER_REPORT
    host = Host(tuple(AttemptResult(10 + at, 1, Ending.EXITED) for at in range(count)))
    reports = [send.frame for send in only(Send, host.join())][1:]
    assert [len(frame.body.results) for frame in reports] == [limits.RESULTS_PER_REPORT] * 4
    host.frame(Reply(reports[0].seq, Refusal(Status.OVERLOADED, "busy")))
    forgotten = []
    while len(forgotten) < count:  # The other three are never answered.
        effects = host.wait()
        while sends := only(Send, effects):
            effects = []
            for send in sends:
                answer = Done() if isinstance(send.frame.body, Report) else CONTACT
                effects += host.frame(Reply(send.frame.seq, answer))
            forgotten += [each for kept in only(RetainOutput, effects) for each in kept.attempts]
    assert len(set(forgotten)) == len(forgotten) == count and host.now_ms <= 5000


@pytest.mark.parametrize(
    "status", [Status.UNAUTHENTICATED, Status.FORBIDDEN, Status.WRONG_CLUSTER, Status.INVALID]
)
def test_wrong_settings_are_fatal_only_before_the_first_join(status):
    assert "because" in only(GiveUp, Host().join(Refusal(status, "because")))[0].message
    host = Host()
    host.join()
    host.now_ms = 100
    host.close()
    assert only(Dial, host.join(Refusal(status, "because"))) and len(host.warnings) == 1


def test_a_stranger_at_a_learned_address_is_not_fatal():
    host = Host(learned=("old:1",))
    assert only(Dial, host.close(untrusted=True)) == [Dial(2, "a:1")]
    assert only(GiveUp, host.close(untrusted=True))


def test_load_and_usage_are_asked_for_on_joining_and_beside_each_heartbeat():
    host, sensors = Host((RESULT,)), (Sensor("lic", "echo 1", 1000),)
    assert host.core.on_load(()) == host.core.on_usage((LiveUsage(A, Usage()),)) == []
    effects = host.join(replace(CONTACT, sensors=sensors))
    assert only(RunSensors | Measure, effects) == [RunSensors(sensors), Measure((A,))]
    host.answer(Report, Done())
    assert only(Measure, host.wait()) == [Measure((A,))]
    assert only(RunSensors, host.answer(Heartbeat, replace(CONTACT, sensors=sensors))) == []
    assert host.core.on_usage(()) == []
    sends = host.core.on_usage((LiveUsage(A, Usage()),) * (limits.USAGES_PER_REPORT + 1))
    assert [len(send.frame.body.usages) for send in sends] == [limits.USAGES_PER_REPORT, 1]


def test_a_checkpoint_goes_before_the_result_on_every_link_until_it_is_acknowledged():
    host, report = Host(), ReportCheckpoint(1, 1, 1, b"/place")
    host.join()
    for message in (Checkpoints((report,)), Results((replace(RESULT, job_id=1),))):
        host.note(host.core.on_keeper_message(message, 0))
    for is_acknowledged, expected in ((False, [ReportCheckpoint, Report]), (True, [Report])):
        if is_acknowledged:
            host.answer(ReportCheckpoint, Done())
        host.now_ms += 100
        host.close()
        kinds = [type(send.frame.body) for send in only(Send, host.join())]
        assert [kind for kind in kinds if kind in (ReportCheckpoint, Report)] == expected


def test_orders_that_lead_to_no_result_add_nothing_to_the_inventory():
    host = Host()
    host.join()
    host.frame(Request(1, AdjustAttempt(5, 2, 1, True, 0)))
    host.frame(Request(2, CheckpointAttempt(5, 2, 1, 1, CheckpointMethod("signal"))))
    (send,) = host.frame(Request(3, WriteInput(2, 1, 0, is_end=True)))
    assert send.frame.body.status is Status.OVERLOADED and not host.core.holds(B)


def test_without_a_keeper_it_leaves_until_the_next_inventory():
    host = Host()
    host.join()
    assert host.core.on_keeper_lost() == [HangUp(1)] and host.core.next_deadline() is None
    host.now_ms = 100
    host.note(host.core.on_keeper_message(Inventory("j", 5, (), (RESULT,)), 100))
    host.join()
    assert host.last(Join).body.attempts == (B,)
