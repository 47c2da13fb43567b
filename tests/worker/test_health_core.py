"""When the agent checks a job, and what it tells the primary."""

from itertools import pairwise

from tests.worker.test_agent_core import A, Host, only
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.errors import Refusal, Status
from xce.model.health import CheckHealth, HealthCheck, ReportHealth
from xce.model.messages import Done, Reply, Request
from xce.model.worker_messages import AdjustAttempt, Contact, LiveUsage, StopAttempt
from xce.worker.core.agent_effects import AbandonCheck, AskWhatRuns, RunCheck
from xce.worker.core.health import CHECKS_AT_ONCE, CHECKS_AT_ONCE_PER_USER
from xce.worker.core.keeper_messages import Inventory, Results, Usages
from xce.worker.core.verdicts import VERDICTS_IN_FLIGHT

HOUR_MS = 3_600_000
QUIET = Contact(5, HOUR_MS, 3 * HOUR_MS, 0)  # No heartbeat comes between the checks.
CHECK = HealthCheck(port="http", interval_ms=5000, failures=3, grace_ms=60_000)
HEALTHY, UNHEALTHY = ReportHealth(1, 1, True), ReportHealth(1, 1, False, "refused")


class Checked(Host):
    def __init__(self, running=(A,)):
        self.open, self.times, self.commands = [], [], running
        super().__init__(running=running)
        self.joined_link = None
        self.rejoin()

    def note(self, effects):
        for check in only(RunCheck, effects):
            self.open.append(check.attempt)
            self.times.append(self.now_ms)
        super().note(effects)
        if AskWhatRuns() in effects:
            usages = Usages(tuple(LiveUsage(each, Usage()) for each in self.commands))
            self.note(self.core.on_keeper_message(usages, self.now_ms))
        return effects

    def order(self, body):
        return self.frame(Request(1, body)) + self.note(self.core.on_timer(self.now_ms))

    def watch(self, attempt=A, user="u", term=5):
        return self.order(CheckHealth(term, attempt.job_id, attempt.number, user, CHECK, 8000))

    def check(self, problem=""):
        while not self.open:
            assert self.core.next_deadline() < HOUR_MS, "no check is due"
            self.wait()
        return self.note(self.core.on_checked(self.open.pop(0), problem, self.now_ms))

    def is_idle(self):
        return not self.open and self.core.next_deadline() >= HOUR_MS

    def reconnect(self):
        self.close()
        self.sent.clear()
        self.rejoin()

    def rejoin(self):
        while self.dial.link == self.joined_link:
            self.wait()
        self.joined_link = self.dial.link
        self.join(QUIET)

    @property
    def verdicts(self):
        return [frame.body for frame in self.sent if isinstance(frame.body, ReportHealth)]


def test_a_job_that_is_starting_is_checked_often_and_its_first_pass_is_reported_once():
    host = Checked()
    host.watch()
    while host.now_ms < 20_000:
        host.check("refused")
    gaps = [later - earlier for earlier, later in pairwise(host.times)]
    assert (host.times[0], gaps[0], max(gaps), host.verdicts) == (0, 50, 1000, [])
    for _ in range(3):
        host.check()
    assert host.times[-1] - host.times[-3] == 10_000 and host.verdicts == [HEALTHY]


def test_only_failures_in_a_row_count_and_a_recovery_is_reported():
    host = Checked()
    host.watch()
    for problem in ("", "refused", "refused", "", "refused", "refused"):
        host.check(problem)
    assert host.verdicts == [HEALTHY]
    for problem in ("refused", "refused", ""):
        host.check(problem)
    assert host.verdicts == [HEALTHY, UNHEALTHY, HEALTHY] and host.now_ms < CHECK.grace_ms


def test_a_job_that_never_passes_has_its_grace_and_a_repeated_order_does_not_renew_it():
    host = Checked()
    while not host.verdicts:
        host.watch()
        host.check("refused")
    assert host.verdicts == [UNHEALTHY] and 70_000 <= host.now_ms <= 71_000


def test_only_the_jobs_own_command_is_checked_and_has_the_whole_grace():
    host = Checked()
    host.commands = ()
    host.watch()
    while host.now_ms < 200_000:
        host.wait()
    assert host.times == []
    host.commands = (A,)
    while not host.verdicts:
        host.check("refused")
    assert host.verdicts == [UNHEALTHY] and 270_000 <= host.now_ms <= 273_000


def test_a_job_is_not_unhealthy_because_its_post_exec_command_runs():
    host = Checked()
    host.watch()
    host.check()
    host.commands = ()
    for _ in range(3):
        host.check("refused")
    while host.now_ms < 200_000:
        host.wait()
    assert len(host.times) == 4 and host.verdicts == [HEALTHY]


def test_the_latest_verdict_is_repeated_until_it_is_answered():
    host = Checked()
    host.watch()
    host.check()
    first = host.last(ReportHealth)
    for _ in range(3):
        host.check("refused")
    host.frame(Reply(first.seq, Done()))
    host.reconnect()
    assert host.verdicts == [UNHEALTHY]
    host.answer(ReportHealth, Refusal(Status.OVERLOADED, "busy"))
    assert host.verdicts == [UNHEALTHY]
    host.wait()
    assert host.verdicts == [UNHEALTHY] * 2
    host.answer(ReportHealth, Done())
    host.reconnect()
    assert host.verdicts == []


def test_checks_go_on_without_a_primary():
    host = Checked()
    host.watch()
    host.close()
    host.check()
    assert host.verdicts == []
    host.rejoin()
    assert host.verdicts == [HEALTHY]


def test_a_suspension_stops_the_checks_and_the_grace():
    host = Checked()
    host.watch()
    assert AbandonCheck(A) in host.order(AdjustAttempt(5, 1, 1, True, 0))
    host.check()
    assert host.is_idle() and host.verdicts == []
    host.now_ms = 500_000
    host.order(AdjustAttempt(5, 1, 1, False, 0))
    while not host.verdicts:
        host.check("refused")
    assert 570_000 <= host.now_ms <= 571_000


def test_a_new_agent_checks_no_job_that_is_suspended_stopping_unknown_or_of_a_past_term():
    attempts = tuple(AttemptId(job_id, 1) for job_id in (1, 2, 3))
    host = Checked(attempts)
    host.order(AdjustAttempt(5, 1, 1, True, 0))
    host.order(StopAttempt(5, 2, 1, 10_000))
    for attempt in (*attempts[:2], AttemptId(9, 1)):
        host.watch(attempt)
    host.watch(attempts[2], term=4)
    assert host.is_idle()
    host.order(AdjustAttempt(5, 1, 1, False, 0))
    assert host.open == [A]


def test_checks_end_with_a_stop_a_result_or_the_keeper():
    def end(host):
        effects = host.core.on_keeper_message(Results((AttemptResult(1, 1, Ending.EXITED, 0),)), 0)
        host.note(effects)
        host.frame(Reply(host.sent[-1].seq, Done()))
        return effects

    def replace_keeper(host):
        effects = host.core.on_keeper_lost()
        host.note(host.core.on_keeper_message(Inventory("j", 5, (), ()), 0))
        host.rejoin()
        return effects

    for ending in (lambda host: host.order(StopAttempt(5, 1, 1, 10_000)), end, replace_keeper):
        host = Checked()
        host.watch()
        assert AbandonCheck(A) in ending(host)
        host.check()
        assert host.is_idle() and host.verdicts == []


def test_checks_and_verdicts_are_bounded_and_one_user_cannot_take_every_turn():
    attempts = tuple(AttemptId(job_id, 1) for job_id in range(1, 301))
    host = Checked(attempts)
    for attempt in attempts[:100]:
        host.watch(attempt, "greedy")
    assert len(host.open) == CHECKS_AT_ONCE_PER_USER and host.core.next_deadline() >= HOUR_MS
    for attempt in attempts[100:]:
        host.watch(attempt, f"user{attempt.job_id}")
    assert len(host.open) == CHECKS_AT_ONCE and host.core.next_deadline() >= HOUR_MS
    while host.open:
        host.check()
    assert len(host.times) == 300 and len(host.verdicts) == VERDICTS_IN_FLIGHT
    for frame in host.sent:  # It grows meanwhile.
        if isinstance(frame.body, ReportHealth):
            host.frame(Reply(frame.seq, Done()))
    assert sorted(each.job_id for each in host.verdicts) == list(range(1, 301))
