"""Moments in an orphan's life that are too brief, or too rare, to meet with real processes."""

from types import SimpleNamespace

import pytest

from xce.model.attempts import AttemptId
from xce.worker.keeper import procfs, trees
from xce.worker.keeper.trees import LINGER_MS, UNKILLABLE_MS, Exit, Trees

A, B = AttemptId(1, 1), AttemptId(2, 1)
ORPHAN = 30
NOTHING_USED = SimpleNamespace(ru_utime=0, ru_stime=0, ru_maxrss=0)


@pytest.fixture
def host(monkeypatch):
    """A has exited and left an orphan in a session of its own. B still runs."""
    host = SimpleNamespace(exits=[(10, 0)], killed=[], environment=b"XCE_MARKER=a\0")
    host.state = {"is_loaded": True, "environment_bytes": 13}
    system = SimpleNamespace(
        WNOHANG=1,
        getpid=lambda: 1,
        wait4=lambda *_: (*(host.exits.pop() if host.exits else (0, 0)), NOTHING_USED),
        waitstatus_to_exitcode=lambda status: status,
        kill=lambda pid, _: host.killed.append(pid),
    )
    monkeypatch.setattr(trees, "os", system)
    monkeypatch.setattr(procfs, "children", lambda pid: [20, ORPHAN] if pid == 1 else [])
    monkeypatch.setattr(procfs, "environment", lambda _: host.environment)
    monkeypatch.setattr(procfs, "signal_groups", lambda *_: None)
    monkeypatch.setattr(
        procfs, "process", lambda pid: procfs.Process(pid, 1, pid, pid, pid, False, **host.state)
    )
    host.trees = Trees()
    host.trees.add(A, 10, b"a")
    host.trees.add(B, 20, b"b")
    return host


@pytest.mark.parametrize(("is_loaded", "environment_bytes"), [(False, 0), (True, 13)])
def test_an_orphan_that_is_in_an_exec_gets_a_second_look(host, is_loaded, environment_bytes):
    marked, host.environment = host.environment, b""
    host.state = {"is_loaded": is_loaded, "environment_bytes": environment_bytes}
    assert host.trees.sweep(0) == []
    host.environment = marked
    assert host.trees.sweep(host.trees.next_sweep_ms) == host.killed == []
    assert (host.trees.sweep(LINGER_MS), host.killed) == ([], [ORPHAN])


def test_an_orphan_that_cannot_be_killed_does_not_hold_the_result_for_ever(host, capfd):
    assert host.trees.sweep(0) == host.trees.sweep(LINGER_MS) == []
    assert host.trees.next_sweep_ms == LINGER_MS + UNKILLABLE_MS
    assert host.trees.sweep(host.trees.next_sweep_ms) == [Exit(A, 0, 0, pid=10)]
    assert f"process {ORPHAN} of job 1 survives SIGKILL" in capfd.readouterr().err
