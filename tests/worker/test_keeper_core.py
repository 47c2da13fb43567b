"""The keeper's decisions: events in, effects out."""

import pytest

from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.limits import KILL_GRACE_MS
from xce.worker.core import keeper
from xce.worker.core.history import TOMBSTONES, History, Spawned, Started, TermSeen
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_effects import Deliver, Kill, KillSurvivors, Spawn, Terminate, ToAgent
from xce.worker.core.keeper_messages import (
    Contacted,
    EndAll,
    Forget,
    Inventory,
    JournalHealth,
    Launch,
    Results,
    Signal,
    Start,
    Stop,
)

A, B = AttemptId(1, 1), AttemptId(2, 1)
LAUNCH = Launch(arguments=(b"true",))


class Host:
    def __init__(self):
        self.journal = []
        self.restart()

    def restart(self, boot="first"):
        history = History()
        for record in self.journal:
            history.apply(record)
        self.core = KeeperCore("journal", history, boot)
        return self.core.recover()

    def sync(self, now_ms=0):
        batch = self.core.take_batch(now_ms)
        self.journal = [*([] if batch.rewrite else self.journal), *batch.records]
        return self.core.on_written(now_ms)

    def run(self, attempt, **fields):
        assert self.core.on_message(Start(attempt, LAUNCH, **fields), 0) == []
        assert self.sync() == [Spawn(attempt, LAUNCH)]

    def end(self, attempt, now_ms=0):
        self.core.on_exited(attempt, 0, 0, now_ms)
        (effect,) = self.sync(now_ms)
        return effect.message.results[0]


@pytest.fixture
def host():
    return Host()


def reported(*results):
    return [ToAgent(Results(results))]


def test_starts_and_exits_share_one_sync_and_take_effect_only_after_it(host):
    host.run(A)
    host.core.on_exited(A, 3, 0, 40)
    assert host.core.on_message(Start(B, LAUNCH), 40) == []
    assert host.core.inventory() == Inventory("journal", 0, (B, A), ())
    result = AttemptResult(1, 1, Ending.EXITED, 3, run_ms=40)
    assert host.sync(40) == [*reported(result), Spawn(B, LAUNCH)]
    assert host.core.inventory() == Inventory("journal", 0, (B,), (result,))


def test_an_attempt_never_starts_again_at_any_stage(host):
    def start_again():
        return host.core.on_message(Start(A, LAUNCH), 0), host.core.take_batch(10**6)

    host.run(A)
    assert start_again() == ([], None)
    result = host.end(A)
    assert start_again() == ([], None)
    host.core.on_message(Forget((A, A, B)), 0)
    host.sync(100)
    host.restart()
    assert host.core.inventory() == Inventory("journal", 0, (), ())
    assert start_again() == (reported(result), None)


@pytest.mark.parametrize("start_is", ["later", "queued", "being written"])
def test_a_stop_bars_a_start_that_has_not_happened(host, start_is):
    if start_is != "later":
        host.core.on_message(Start(A, LAUNCH), 0)
    if start_is == "being written":
        host.journal += host.core.take_batch(0).records
    assert host.core.on_message(Stop(A, 1000), 0) == []
    if start_is == "being written":
        assert host.core.on_written(0) == []
    assert host.core.on_message(Start(A, LAUNCH), 0) == []
    assert host.sync() == reported(AttemptResult(1, 1, Ending.STOPPED))
    assert host.core.idle


def test_a_stop_sends_term_then_kill_and_a_repeat_never_extends_the_grace(host):
    host.run(A)
    assert host.core.on_message(Stop(A, 100), 0) == [Terminate(A)]
    assert host.core.on_message(Stop(A, 100), 50) == []
    assert (host.core.next_deadline(), host.core.on_timer(99)) == (100, [])
    assert (host.core.on_timer(100), host.core.next_deadline()) == ([Kill(A)], None)
    assert host.end(A, 100).ending is Ending.STOPPED


def test_the_first_reason_to_end_a_job_names_its_ending(host):
    host.run(A, time_limit_ms=500)
    assert host.core.on_timer(500) == [Terminate(A)]
    assert host.core.next_deadline() == 500 + KILL_GRACE_MS
    assert host.core.on_message(Stop(A, 0), 600) == [Kill(A)]
    assert host.end(A, 600).ending is Ending.TIME_LIMIT


def test_signals_wait_for_the_spawn_and_pass_once(host):
    for message in (Start(A, LAUNCH), Signal(A, 1, 10), Signal(A, 1, 10), Signal(B, 1, 10)):
        assert host.core.on_message(message, 0) == []
    assert host.sync() == [Spawn(A, LAUNCH), Deliver(A, 10)]
    assert host.core.on_message(Signal(A, 3, 12), 0) == [Deliver(A, 12)]
    assert host.core.on_message(Signal(A, 2, 10), 0) == []


def test_a_job_that_needs_the_lease_is_dead_before_it_runs_out(host):
    host.core.on_message(Contacted(1, 0, 10_000), 0)
    host.run(A, needs_lease=True)
    host.run(B)
    host.core.on_message(Contacted(1, 2000, 10_000), 7000)  # Counted from when it was asked for.
    assert host.core.next_deadline() == 10_000
    assert host.core.on_timer(10_000) == [Terminate(A)]
    assert host.core.next_deadline() == 11_000
    assert host.core.on_timer(11_000) == [Kill(A)]
    result = host.end(A, 11_000)
    assert (result.ending, result.detail) == (Ending.LOST, keeper.CUT_OFF)


def test_the_lease_cuts_a_long_grace_short(host):
    host.core.on_message(Contacted(1, 0, 10_000), 0)
    host.run(A, needs_lease=True)
    host.core.on_message(Stop(A, 60_000), 0)
    assert (host.core.next_deadline(), host.core.on_timer(9000)) == (9000, [Kill(A)])


def test_a_job_whose_lease_ran_out_during_the_sync_is_not_started(host):
    host.core.on_message(Contacted(1, 0, 1000), 0)
    host.core.on_message(Start(A, LAUNCH, needs_lease=True), 0)
    assert host.sync(5000) == []
    assert host.sync(5000) == reported(AttemptResult(1, 1, Ending.LOST, detail=keeper.CUT_OFF))


@pytest.mark.parametrize("rebooted", [False, True])
def test_a_new_keeper_kills_survivors_before_it_calls_them_lost(host, rebooted):
    process = Spawned(A, 77, 1234)
    host.journal = [TermSeen(4), Started(A, "first"), process]
    effects = host.restart("second" if rebooted else "first")
    assert effects == [KillSurvivors((), ()) if rebooted else KillSurvivors((A,), (process,))]
    assert host.core.inventory() == Inventory("journal", 4, (A,), ())
    assert host.core.take_batch(0) is None
    host.core.on_survivors_gone(0)
    detail = keeper.REBOOTED if rebooted else keeper.KEEPER_DIED
    assert host.sync() == reported(AttemptResult(1, 1, Ending.LOST, detail=detail))


def test_after_a_failed_write_everything_waits_for_a_rewrite(host):
    host.run(A)
    host.core.on_exited(A, 0, 0, 0)
    host.core.take_batch(0)
    assert host.core.on_write_failed("full", 0) == [ToAgent(JournalHealth("full"))]
    host.core.on_message(Start(B, LAUNCH), 0)
    assert host.core.take_batch(0) is None and not host.core.idle
    assert host.core.greet_agent()[1:] == [ToAgent(JournalHealth("full"))]
    assert host.core.take_batch(host.core.next_deadline()).rewrite
    assert host.core.on_write_failed("full", 500) == []

    result = AttemptResult(1, 1, Ending.EXITED, 0)
    assert host.sync(1000) == [ToAgent(JournalHealth()), *reported(result), Spawn(B, LAUNCH)]
    host.restart()
    assert host.core.inventory() == Inventory("journal", 0, (B,), (result,))


def test_end_all_kills_what_runs_and_bars_what_waits(host):
    host.run(A)
    host.core.on_message(Start(B, LAUNCH), 0)
    assert host.core.on_message(EndAll(), 0) == [Kill(A)]
    assert host.sync() == reported(AttemptResult(2, 1, Ending.LOST, detail=keeper.SHUT_DOWN))


def test_tombstones_are_bounded(host):
    attempts = tuple(AttemptId(job_id, 1) for job_id in range(TOMBSTONES + 1))
    for attempt in attempts:
        host.core.on_message(Stop(attempt, 0), 0)
    host.sync()
    host.core.on_message(Forget(attempts), 0)
    assert host.core.on_message(Stop(attempts[1], 0), 0) != []
    assert host.core.on_message(Stop(attempts[0], 0), 0) == []
