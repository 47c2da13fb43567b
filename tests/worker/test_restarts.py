"""Jobs and their results while agents, keepers, controllers and disks fail."""

import os
import resource
import signal
import subprocess

import pytest
from msgspec.structs import replace

from tests.worker.rig import FakePrimary, is_alive, pid_in, until
from xce.model.attempts import Ending
from xce.model.errors import Refusal, Status, XceError
from xce.model.jobs import OnPartition
from xce.model.worker_messages import Heartbeat
from xce.worker import layout
from xce.worker.agent import end_jobs, running_jobs

GATED = "echo ran >> {0}.runs; echo $$ > {0}; until test -e {0}.go; do sleep 0.01; done; exit 7"
SLOW_TO_EXIT = """
import atexit, sys, time
if "xce.worker.keeper" in sys.orig_argv:
    atexit.register(time.sleep, 0.5)
"""


def gated_job(rig, name, **fields):
    return rig.shell(GATED.format(name), **fields), pid_in(rig.root / name)


def test_jobs_outlive_their_agent_and_run_once(rig, tmp_path):
    rig.data_dir = tmp_path / ("long" * 40) / "data"
    journal = rig.start_agent().journal
    (ends, ends_pid), (stays, stays_pid) = gated_job(rig, "ends"), gated_job(rig, "stays")
    rig.kill_agent()
    (tmp_path / "ends.go").touch()
    until(lambda: running_jobs(rig.data_dir) == 1)
    assert not is_alive(ends_pid)

    join = rig.start_agent()
    assert (join.journal, join.attempts, join.facts.cpus) == (journal, (ends, stays), 3)
    assert rig.result(ends).exit_code == 7
    rig.shell(GATED.format("ends"), attempt=ends)
    rig.shell(GATED.format("stays"), attempt=stays)
    assert is_alive(stays_pid)
    (tmp_path / "stays.go").touch()
    assert (rig.result(stays).ending, rig.result(stays).exit_code) == (Ending.EXITED, 7)
    assert [path.read_text() for path in tmp_path.glob("*.runs")] == ["ran\n"] * 2

    keeper = rig.keeper_pid()
    rig.stop_agent()
    assert not is_alive(keeper)


def test_the_keeper_holds_none_of_the_agents_pipes_and_leaves_after_its_last_job(rig, tmp_path):
    rig.start_agent(stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    attempt, pid = gated_job(rig, "job")
    keeper = rig.keeper_pid()
    os.killpg(rig.agent.pid, signal.SIGINT)
    assert b"1 job still running" in rig.agent.communicate(timeout=30)[1]
    assert rig.agent.returncode == 0 and is_alive(pid)

    (tmp_path / "job.go").touch()
    until(lambda: not is_alive(keeper))
    assert rig.start_agent().attempts == (attempt,)
    assert rig.result(attempt).exit_code == 7


def test_a_dead_keepers_jobs_are_killed_and_lost(rig, tmp_path):
    rig.start_agent()
    sleeper = "sh -c 'echo $$ > {0}; exec sleep 600'"
    marked = rig.shell(f"(setsid {sleeper.format('daemon')} &); exec {sleeper.format('marked')}")
    bare = rig.shell(f"(env -i {sleeper.format('orphan')} &); exec env -i {sleeper.format('bare')}")
    pids = [pid_in(tmp_path / name) for name in ("daemon", "marked", "orphan", "bare")]
    rig.result(rig.start("true"))  # Its records follow those of the other spawns.
    os.kill(rig.keeper_pid(), signal.SIGKILL)

    for attempt in (marked, bare):
        result = rig.result(attempt)
        assert result.ending is Ending.LOST and "keeper process died" in result.detail
    assert not any(map(is_alive, pids))
    assert os.listdir(rig.data_dir / "tmp") == []
    assert rig.result(rig.start("true")).exit_code == 0


def test_a_stopping_agent_waits_for_a_keeper_that_no_longer_listens(rig, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_TO_EXIT)
    rig.start_agent(env={**os.environ, "PYTHONPATH": str(tmp_path)})
    keeper = rig.keeper_pid()
    (rig.data_dir / layout.SOCKET).unlink()
    rig.stop_agent()
    assert not is_alive(keeper)


def test_the_keeper_ends_a_job_that_needs_its_lease_even_without_an_agent(rig):
    rig.start_agent()
    _, waiting_pid = gated_job(rig, "waits")
    fenced = rig.shell("trap '' TERM; " + GATED.format("stops"), on_partition=OnPartition.STOP)
    fenced_pid = pid_in(rig.root / "stops")
    rig.primary.contact = replace(rig.primary.contact, lease_ms=1000)
    # The second is sent only once the answer to the first has been passed to the keeper.
    heartbeats = len(rig.primary.heard(Heartbeat))
    until(lambda: len(rig.primary.heard(Heartbeat)) > heartbeats + 1)
    rig.kill_agent()

    until(lambda: not is_alive(fenced_pid))
    rig.start_agent()
    result = rig.result(fenced)
    assert (result.ending, result.signal) == (Ending.LOST, 9) and "cut off" in result.detail
    assert is_alive(waiting_pid)


def test_results_reach_the_next_primary_which_was_learned_from_the_last(rig, tmp_path):
    first, second = rig.primary, FakePrimary()
    first.members = (first.address, second.address)
    second.refusal = Refusal(Status.NOT_PRIMARY, "a standby", first.address)
    rig.is_agent_patient = False
    rig.start_agent()
    attempt, _ = gated_job(rig, "job")
    until((rig.data_dir / "controllers").exists)

    first.is_deaf = True
    second.refusal, second.contact = None, replace(second.contact, term=2)
    (tmp_path / "job.go").touch()
    rig.primary = second
    assert rig.result(attempt).exit_code == 7
    first.close()
    rig.stop_agent()
    rig.start_agent(controllers=[first.address])
    assert len(second.joins) >= 2


def test_a_full_journal_disk_gives_starts_back_and_delays_results(rig, tmp_path):
    rig.start_agent()
    running, pid = gated_job(rig, "job")
    keeper = rig.keeper_pid()
    limit = resource.prlimit(keeper, resource.RLIMIT_FSIZE)
    resource.prlimit(keeper, resource.RLIMIT_FSIZE, (0, limit[1]))
    waiting = rig.shell("echo ran >> runs")
    (tmp_path / "job.go").touch()
    until(lambda: "the journal can't be written" in rig.agent.log() and not is_alive(pid))
    refused = rig.result(waiting)
    assert refused.ending is Ending.HOST_FAULT and "journal can't be written" in refused.detail
    assert running not in rig.primary.results

    resource.prlimit(keeper, resource.RLIMIT_FSIZE, limit)
    assert rig.result(running).exit_code == 7
    rig.shell("echo ran >> runs", attempt=waiting)
    assert rig.result(rig.start("true")).exit_code == 0
    assert not (tmp_path / "runs").exists()


def test_end_jobs_kills_every_job_and_the_next_agent_reports_it(rig):
    assert (end_jobs(rig.data_dir), running_jobs(rig.data_dir)) == (0, 0)
    assert not rig.data_dir.exists()
    rig.start_agent()
    jobs = [gated_job(rig, name) for name in ("one", "two")]
    keeper = rig.keeper_pid()
    with pytest.raises(XceError, match="in use"):
        end_jobs(rig.data_dir)
    rig.stop_agent()

    assert (running_jobs(rig.data_dir), end_jobs(rig.data_dir)) == (2, 2)
    assert not any(is_alive(pid) for pid in (keeper, *(pid for _, pid in jobs)))
    rig.start_agent()
    for attempt, _ in jobs:
        assert rig.result(attempt).ending is Ending.LOST
        assert "shut down" in rig.result(attempt).detail
