import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.state.commands import random_payloads
from xce.model.claims import job_owner
from xce.model.commands import THE_CLUSTER, Stamped
from xce.model.errors import Refusal
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobState
from xce.state.apply import apply
from xce.state.image import Image, NewerState, restore
from xce.state.tables import State

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
logs = st.builds(random_payloads, st.builds(Random, st.integers()), st.integers(1, 250))


def replay(payloads, state=None):
    state = state or State()
    outcomes = [apply(state, state.lsn + 1, payload) for payload in payloads]
    return state, outcomes


def everything_in(value):
    """Every attribute, indexes too, so that a table that a snapshot forgets can't go unnoticed."""
    if isinstance(value, Counter):
        return +value
    if isinstance(value, dict):
        return dict(value)
    if type(value).__module__.startswith("xce.state"):
        return {
            name: everything_in(each)
            for name, each in vars(value).items()
            if not name.startswith("changed_")
        }
    return value


@quick
@given(logs)
def test_any_command_gets_an_outcome_and_keeps_the_tables_consistent(payloads):
    state, final = State(), {}
    for payload in payloads:
        jobs_before, restores = dict(state.jobs.rows), state.lineage.restores
        outcome = apply(state, state.lsn + 1, payload)
        jobs = state.jobs.rows
        if state.lineage.restores != restores:
            final = {}
        if isinstance(outcome, Refusal):
            assert jobs == jobs_before
        placed = [job for job in jobs.values() if job.state in PLACED_STATES]
        assert set(state.ledger.claims) == {job_owner(job.id) for job in placed}
        assert all(job.attempts[-1].worker in state.workers for job in placed)
        pending = sorted(job_id for ids in state.jobs.pending.values() for job_id in ids)
        assert pending == [job.id for job in jobs.values() if job.state is JobState.PENDING]
        for job in jobs.values():
            if job.state in FINAL_STATES:
                assert final.setdefault(job.id, job) == job
            else:
                assert job.id not in final
                assert job.spec.queue in state.queues


@quick
@given(logs, st.floats(0, 1))
def test_a_snapshot_and_the_rest_of_the_log_equal_a_full_replay(payloads, share):
    cut = int(len(payloads) * share)
    whole, outcomes = replay(payloads)
    live = replay(payloads[:cut])[0]
    image = Image.of(live)
    replay(payloads[cut:], live)  # Encoding comes later, while the state moves on.
    restored, later_outcomes = replay(payloads[cut:], restore(image.blocks()))
    assert later_outcomes == outcomes[cut:]
    assert Image.of(restored).digest() == Image.of(whole).digest()
    assert everything_in(restored) == everything_in(whole)


def test_the_random_commands_reach_every_state_that_a_job_can_have():
    state, seen = State(), set()
    for payload in random_payloads(Random(1), 3000):
        apply(state, state.lsn + 1, payload)
        seen |= {job.state for job in state.changed_jobs}
    assert seen == set(JobState) - {JobState.SUSPENDED}
    assert state.lineage.restores > 3


def test_processes_with_different_hash_seeds_reach_the_same_digest(tmp_path):
    payloads = random_payloads(Random(2), 2000)
    (tmp_path / "log").write_bytes(msgspec.msgpack.encode(payloads))
    program = """
import sys, msgspec
from xce.state.apply import apply
from xce.state.image import Image, restore
state = restore([])
for lsn, payload in enumerate(msgspec.msgpack.decode(open(sys.argv[1], "rb").read()), 1):
    apply(state, lsn, payload)
    if lsn % int(sys.argv[2]) == 0:
        state = restore(Image.of(state).blocks())
print(Image.of(state).digest())
"""
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", program, tmp_path / "log", str(300 + seed)],
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
            cwd=Path(__file__).parents[2],
            text=True,
        ).strip()
        for seed in (1, 2, 3)
    }
    assert digests == {Image.of(replay(payloads)[0]).digest()}


def test_an_entry_that_this_release_does_not_know_raises_and_is_not_skipped():
    state = State()
    unknown = msgspec.Raw(msgspec.msgpack.encode([9999]))
    with pytest.raises(msgspec.ValidationError):
        apply(state, 1, msgspec.msgpack.encode(Stamped(1, THE_CLUSTER, None, unknown)))
    assert state.lsn == 0


def test_a_snapshot_of_a_newer_state_version_is_refused_by_name():
    state = State()
    state.version = 99
    with pytest.raises(NewerState, match="version 99"):
        restore(Image.of(state).blocks())
