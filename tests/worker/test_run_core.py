"""The keeper's decisions about hooks, suspension, checkpoints and input."""

from random import Random

import pytest

from tests.worker.test_keeper_core import LAUNCH, A, B, Host, reported
from xce.model.attempts import AttemptId, AttemptResult, Ending, Usage
from xce.model.jobs import Input
from xce.model.limits import KILL_GRACE_MS
from xce.model.worker_messages import LiveUsage, ReportCheckpoint
from xce.worker.core.history import Spawned
from xce.worker.core.input_buffer import BUFFER_BYTES, InputBuffer
from xce.worker.core.keeper import START_PATIENCE_MS
from xce.worker.core.keeper_effects import (
    AbandonCheckpoint,
    BeginCheckpoint,
    ClearUp,
    Deliver,
    Kill,
    Resume,
    Spawn,
    SpawnHook,
    Suspend,
    Terminate,
    ToAgent,
)
from xce.worker.core.keeper_messages import (
    Adjust,
    Checkpoints,
    Contacted,
    EndAll,
    Fed,
    Feed,
    Forget,
    JournalHealth,
    Launch,
    Signal,
    Start,
    Stop,
    TakeCheckpoint,
    Usages,
)
from xce.worker.core.run import HOOK_MS

BY_SIGNAL = TakeCheckpoint(A, 1, b"", 10, b"place", 1000)
BY_COMMAND = TakeCheckpoint(A, 1, b"dump", 10, b"place", 1000)


@pytest.fixture
def host():
    return Host()


def begin(host, *messages, **fields):
    for message in (Start(A, LAUNCH, **fields), *messages):
        assert host.core.on_message(message, 0) == []
    return host.sync()


def result_of(host, now_ms=10**9):
    return host.sync(now_ms)[-1].message.results[0]


def hook(command, exit_code=-1):
    return [SpawnHook(A, LAUNCH, command, exit_code)]


def test_commands_run_in_order_and_the_result_is_the_jobs_own(host):
    core, usage = host.core, Usage(5, 6, 0, (7,))
    hooks = {"pre_exec": (b"a", b"b"), "post_exec": (b"c", b"d", b"e")}
    assert begin(host, Signal(A, 1, 10), time_limit_ms=50, **hooks) == hook(b"a")
    assert core.on_exited(A, 0, 0, 100) == hook(b"b")
    assert core.on_exited(A, 0, 0, 200) == [Spawn(A, LAUNCH), Deliver(A, 10)]
    assert core.next_deadline() == 250
    assert core.on_exited(A, 3, 0, 210, usage) == hook(b"c", 3)
    assert core.on_message(Signal(A, 2, 10), 210) == core.on_message(Adjust(A, True, 1), 210) == []
    assert core.on_exited(A, 0, 0, 220) == hook(b"d", 3)
    assert core.on_exited(A, 4, 0, 230) == hook(b"e", 3)
    assert core.take_batch(230) is None
    assert core.on_not_started(A, 1, "gone", 240) == [ClearUp(A)]
    assert result_of(host) == AttemptResult(1, 1, Ending.EXITED, 3, 0, "", 240, 0, usage, 4)


@pytest.mark.parametrize(
    ("trouble", "ending", "exit_code"),
    [
        ("fails", Ending.PRE_EXEC_FAILED, 99),
        ("overruns", Ending.PRE_EXEC_FAILED, 143),
        ("is stopped", Ending.STOPPED, -1),
        ("lacks its directory", Ending.NOT_STARTED, 1),
        ("can't fork", Ending.HOST_FAULT, 1),
    ],
)
def test_after_a_troubled_pre_exec_nothing_else_runs(host, trouble, ending, exit_code):
    begin(host, pre_exec=(b"a", b"b"), post_exec=(b"c",))
    if trouble == "overruns":
        assert host.core.next_deadline() == HOOK_MS
        assert host.core.on_timer(HOOK_MS) == [Terminate(A)]
    elif trouble == "is stopped":
        assert host.core.on_message(Stop(A, 100), 0) == [Terminate(A)]
    if exit_code == 1:
        effects = host.core.on_not_started(A, 1, "why", 0, ending is Ending.HOST_FAULT)
    else:
        effects = host.core.on_exited(A, 99 if trouble == "fails" else 0, 0, HOOK_MS)
    result = result_of(host)
    assert (effects, result.ending, result.exit_code) == ([ClearUp(A)], ending, exit_code)
    assert result.post_exit_code == -1


def test_post_exec_follows_a_stop_and_only_a_harsher_one_ends_it(host):
    begin(host, post_exec=(b"c", b"d"))
    host.core.on_message(Stop(A, 100), 0)
    assert host.core.on_exited(A, 143, 15, 10) == hook(b"c", 143)
    assert host.core.on_message(Stop(A, 100), 20) == host.core.on_timer(100) == []
    assert host.core.on_message(Stop(A, 0), 200) == [Kill(A)]
    assert host.core.on_exited(A, 137, 9, 200) == [ClearUp(A)]
    result = result_of(host)
    assert (result.ending, result.exit_code, result.post_exit_code) == (Ending.STOPPED, 143, 137)


def test_a_post_exec_that_overruns_gives_way_to_the_next(host):
    begin(host, post_exec=(b"c", b"d"))
    host.core.on_exited(A, 0, 0, 0)
    assert host.core.on_timer(HOOK_MS) == [Terminate(A)]
    assert host.core.on_timer(HOOK_MS + KILL_GRACE_MS) == [Kill(A)]
    assert host.core.on_exited(A, 137, 9, HOOK_MS + KILL_GRACE_MS) == hook(b"d", 0)


def test_a_shutdown_skips_post_exec(host):
    begin(host, post_exec=(b"c",))
    assert host.core.on_message(EndAll(), 0) == [Kill(A)]
    assert host.core.on_exited(A, 137, 9, 0) == [ClearUp(A)]


def test_the_limit_and_the_warning_pause_with_the_job_and_follow_changes(host):
    core = host.core
    fields = {"time_limit_ms": 1000, "warning_signal": 12, "warning_ms": 300}
    assert begin(host, Adjust(A, True, 1000), **fields) == [Spawn(A, LAUNCH), Suspend(A)]
    assert core.next_deadline() is None
    assert core.on_message(Adjust(A, True, 1000), 10) == core.on_message(Signal(A, 1, 18), 10) == []
    assert core.on_message(Adjust(A, False, 1000), 5000) == [Resume(A)]
    assert (core.next_deadline(), core.on_timer(5700)) == (5700, [Deliver(A, 12)])
    assert core.on_message(Adjust(A, True, 1000), 5700) == [Suspend(A)]
    core.on_message(Adjust(A, False, 1000), 6700)
    assert core.next_deadline() == 7000
    core.on_message(Adjust(A, False, 2000), 6800)
    assert (core.next_deadline(), core.on_timer(7700)) == (7700, [Deliver(A, 12)])
    core.on_message(Adjust(A, False, 0), 7700)
    assert core.next_deadline() is None
    core.on_message(Adjust(A, False, 10), 7700)
    assert core.on_timer(7700) == [Terminate(A)]
    assert core.on_message(Adjust(A, True, 10), 7700) == []  # It must be able to act on SIGTERM.
    assert host.end(A, 7700).ending is Ending.TIME_LIMIT


def test_the_lease_ends_a_suspended_job(host):
    host.core.on_message(Contacted(1, 0, 10_000), 0)
    begin(host, Adjust(A, True, 0), needs_lease=True, post_exec=(b"c",))
    assert (host.core.next_deadline(), host.core.on_timer(8000)) == (8000, [Terminate(A)])
    assert host.core.on_timer(9000) == [Kill(A)]
    assert host.end(A, 9000).ending is Ending.LOST


def test_a_task_is_an_attempt_of_its_own_whose_pid_is_told_at_once(host):
    task = AttemptId(1, 1, 2)
    host.run(A)
    host.run(task)
    assert host.core.on_spawned(Spawned(A, 7, 0), 0) == []
    usages = Usages((LiveUsage(task, Usage(pids=(8,))),))
    assert host.core.on_spawned(Spawned(task, 8, 0), 0) == [ToAgent(usages)]
    assert host.end(task).attempt == task and host.core.inventory().running == (A,)


def test_a_checkpoint_is_made_once_and_reported_before_the_result_even_by_a_new_keeper(host):
    core, report = host.core, ReportCheckpoint(1, 1, 1, b"/place")
    begin(host)
    assert core.on_message(BY_SIGNAL, 0) == [BeginCheckpoint(BY_SIGNAL, LAUNCH)]
    assert core.on_message(BY_SIGNAL, 0) == []
    assert core.on_exited(A, 0, 0, 5) == [AbandonCheckpoint(A, "the job has ended")]
    assert core.on_checkpointed(A, b"/place", "", 5) == [ClearUp(A)]
    result = AttemptResult(1, 1, Ending.EXITED, 0, run_ms=5)
    assert host.sync(5) == [ToAgent(Checkpoints((report,))), *reported(result)]
    host.restart()
    assert host.core.inventory().checkpoints == (report,)
    assert host.core.on_message(BY_SIGNAL, 0) == [ToAgent(Checkpoints((report,)))]
    host.core.on_message(Forget((A,)), 0)
    assert host.core.inventory().checkpoints == ()


@pytest.mark.parametrize("then", ["finishes", "overruns", "is stopped"])
def test_a_checkpoint_command_may_outlive_the_job(host, then):
    begin(host, post_exec=(b"c",))
    host.core.on_message(BY_COMMAND, 0)
    assert host.core.on_exited(A, 137, 9, 5) == [] and host.core.next_deadline() == 1000
    if then != "finishes":
        stop = Stop(A, 100)
        effects = host.core.on_timer(1000) if then == "overruns" else host.core.on_message(stop, 9)
        assert [type(effect) for effect in effects] == [AbandonCheckpoint]
        assert host.core.on_message(stop, 1000) == []
    assert host.core.on_checkpointed(A, b"", "", 1000) == hook(b"c", 137)


@pytest.mark.parametrize(
    ("fields", "before", "words"),
    [
        ({"pre_exec": (b"a",)}, Signal(A, 1, 1), "not started yet"),
        ({}, Adjust(A, True, 0), "resume it first"),
        ({}, Stop(A, 100), "is ending"),
        ({}, TakeCheckpoint(A, 0, b"", 10, b"", 1000), "still being made"),
    ],
)
def test_a_checkpoint_that_cannot_begin_says_why(host, fields, before, words):
    begin(host, **fields)
    host.core.on_message(before, 0)
    assert host.core.on_message(BY_SIGNAL, 0) == []
    assert words in host.sync()[0].message.reports[0].problem


def test_a_start_that_the_journal_keeps_refusing_is_given_back_and_never_run(host):
    host.core.on_message(Start(A, LAUNCH), 0)
    host.core.take_batch(0)
    assert host.core.on_write_failed("full", 0) == [ToAgent(JournalHealth("full"))]
    host.core.take_batch(START_PATIENCE_MS)
    (effect,) = host.core.on_write_failed("full", START_PATIENCE_MS)
    assert effect.message.results[0].ending is Ending.HOST_FAULT
    assert host.core.on_message(Start(A, LAUNCH), START_PATIENCE_MS) == []
    assert host.sync(10**6) == [ToAgent(JournalHealth())]
    host.restart()
    assert host.core.inventory().results == effect.message.results


def test_input_is_kept_from_before_the_spawn_and_refused_by_a_job_that_has_none(host):
    host.run(B)
    host.core.on_message(Start(A, Launch(input=Input.PIPE)), 0)
    assert host.core.on_message(Feed((1, 1), A, 0, b"ab", True), 0)[1] == ToAgent(Fed((1, 1), 2))
    assert (host.core.input_of(A).pending, host.core.input_of(A).has_ended) == (b"ab", True)
    assert host.core.on_message(Feed((1, 2), B, 0, b"ab"), 0) == [ToAgent(Fed((1, 2), 0, False))]


@pytest.mark.parametrize("seed", range(5))
def test_input_arrives_once_and_in_order_however_it_is_repeated(seed):
    random, buffer, offset, read = Random(seed), InputBuffer(), 0, bytearray()
    data = random.randbytes(3 * BUFFER_BYTES)
    while not buffer.has_ended:
        start = max(0, offset + random.choice([0, 0, 0, -70_000, -10, 10]))
        end = start + random.randint(0, 65_536)
        if start <= len(data):
            offset = buffer.take(Feed((1, 1), A, start, data[start:end], end >= len(data)))
        assert len(buffer.pending) <= BUFFER_BYTES and offset == len(read) + len(buffer.pending)
        count = random.randint(0, 10_000)
        read += buffer.pending[:count]
        del buffer.pending[:count]
    assert read + buffer.pending == data
