"""What must hold after any log. `XCE_STATE_SEEDS=500` tries more logs."""

import os
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random
from types import SimpleNamespace

import msgspec
import pytest
from sortedcontainers import SortedList

from tests.state import invariants
from tests.state.commands import random_payloads
from tests.state.lending_invariants import check_promises, promises
from tests.state.machine import Machine
from xce.model.attempts import Ending
from xce.model.claims import is_shared
from xce.model.commands import THE_CLUSTER, Command, Stamped, decode_command, decode_stamped
from xce.model.conditions import Settled, is_paired, leaves_of
from xce.model.errors import Refusal
from xce.model.job_ids import is_element
from xce.model.jobs import FINAL_STATES, PLACED_STATES, JobAction, JobState, Suspension
from xce.state.apply import apply
from xce.state.image import ClientRows, Image, NewerState, ResultRows, restore
from xce.state.job_pages import JobPages
from xce.state.numbers import Numbers
from xce.state.tables import State

SEEDS = range(int(os.environ.get("XCE_STATE_SEEDS", "20")))
ENTRIES = 700
# What is worked out on demand, and then remembered.
State.clear_changes(_changes := SimpleNamespace(ledger=State().ledger, lending=State().lending))
OF_ONE_ENTRY = set(vars(_changes)) - {"ledger", "lending"} | {"moved", "changed"}
CACHES = {
    "_indexes",
    "_element_specs",
    "_known",
    "_applying",
    "_totals",
    "_totals_as_of",
    "changes",
    "_by_free_cpus",
    "_listed",
    "_touched",
}


@cache
def log(seed):
    """Services' jobs crowd out the others, as do sessions', so each has a fifth of the logs."""
    return random_payloads(Random(seed), ENTRIES, 12 <= seed % 20 < 16, seed % 20 >= 16)


def replay(payloads, state=None):
    state = state or State()
    outcomes = [apply(state, state.lsn + 1, payload) for payload in payloads]
    return state, outcomes


def everything_in(value):
    """Every attribute, indexes too, so that a table that a snapshot forgets can't go unnoticed."""
    if isinstance(value, Counter):
        return +value
    if isinstance(value, SortedList | Numbers):
        return list(value)
    if isinstance(value, JobPages):
        return list(value.items())
    if isinstance(value, dict):
        return {key: everything_in(each) for key, each in value.items()}
    if type(value).__module__.startswith("xce.") and not isinstance(
        value, msgspec.Struct | int | tuple
    ):
        names = getattr(value, "__slots__", None) or vars(value)
        kept = (name for name in names if name not in OF_ONE_ENTRY and name not in CACHES)
        return {name: everything_in(getattr(value, name)) for name in kept}
    return value


def lasting(state):
    """Without what every entry changes: its place, its time, and the memory of its answer."""
    counters, *tables = Image.of(state).parts
    kept = [table for table in tables if not isinstance(table, ClientRows | ResultRows)]
    return msgspec.structs.replace(counters, lsn=0, now_ms=0), kept


def command_in(payload):
    return decode_command(decode_stamped(payload).command)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_index_equals_what_the_rows_give(seed):
    state = State()
    for payload in log(seed):
        if not isinstance(apply(state, state.lsn + 1, payload), Refusal):
            invariants.check_everything(state)
    invariants.check_everything(state)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refusal_leaves_no_trace(seed):
    state = State()
    for payload in log(seed):
        before = lasting(state)
        outcome = apply(state, state.lsn + 1, payload)
        if isinstance(outcome, Refusal) and "nothing is staged" not in outcome.message:
            assert lasting(state) == before
            assert state.changed_jobs == state.changed_tasks == state.changed_workers == []


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_granted_beyond_a_capacity_a_limit_or_a_cap(seed):
    state = State()
    for payload in log(seed):
        stocks, counts = invariants.stocks_used(state), invariants.limits_used(state)
        settings, rows = state.config.settings, dict(state.jobs.rows)
        taken, restores = promises(state)[0], state.lineage.restores
        apply(state, state.lsn + 1, payload)
        if restores != state.lineage.restores:  # Roles get back what they had, on any host.
            continue
        check_promises(state, taken)
        for stock, used in invariants.stocks_used(state).items():
            assert used <= stocks[stock] or used <= invariants.capacity(state, *stock)
        for key, used in invariants.limits_used(state).items():
            has_grown = used > counts[key] and settings is state.config.settings
            assert not has_grown or used <= invariants.allowance(state, *key[:3])
        for array in (job for job in state.changed_jobs if job.array and job.id in rows):
            most = max(array.spec.array_cap, rows[array.id].array.count(*PLACED_STATES))
            assert not array.spec.array_cap or array.array.count(*PLACED_STATES) <= most


@pytest.mark.parametrize("seed", SEEDS)
def test_only_a_requeue_changes_a_finished_job(seed):
    state = State()
    for payload in log(seed):
        rows = dict(state.jobs.rows)
        apply(state, state.lsn + 1, payload)
        for job in state.changed_jobs:
            if job.id in rows and rows[job.id].state in FINAL_STATES:
                assert command_in(payload).action is JobAction.REQUEUE


@pytest.mark.parametrize("seed", SEEDS)
def test_a_state_from_a_snapshot_equals_the_original_and_goes_on_alike(seed):
    random, payloads, live, restored = Random(seed), log(seed), State(), State()
    while live.lsn < len(payloads):
        image, stretch = Image.of(live), payloads[live.lsn : live.lsn + random.randint(1, 40)]
        restored = restore(image.blocks())
        assert everything_in(restored) == everything_in(live)
        digest, outcomes = image.digest(), replay(stretch, live)[1]
        # Encoding comes later, while the state moves on.
        assert image.digest() == digest == Image.of(restored).digest()
        assert replay(stretch, restored)[1] == outcomes
        assert Image.of(restored).digest() == Image.of(live).digest()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_backup_restores_whole_with_all_that_was_unfinished_held(seed):
    source = Machine()
    for start in range(0, ENTRIES, 100):
        replay(log(seed)[start : start + 100], source.state)
        target = Machine()
        target.time_ms = source.state.now_ms
        assert target.stage(*source.back_up()).jobs == len(source.state.jobs.rows)
        target.commit()
        invariants.check_everything(target.state)
        assert target.state.config.settings == source.state.config.settings
        assert list(target.state.jobs.rows) == list(source.state.jobs.rows)
        for job in source.state.jobs.rows.values():
            found = target.state.jobs.rows[job.id]
            for blob in (job.script, job.environment):
                assert target.state.blobs.get(blob) == source.state.blobs.get(blob)
            kept = ("user", "spec", "script", "condition", "events", "checkpoint", "fingerprint")
            assert all(getattr(found, name) == getattr(job, name) for name in kept)
            assert len(found.attempts) == len(job.attempts)
            stopping = job.orders and job.orders.stopping
            if job.state in FINAL_STATES:
                assert found == msgspec.structs.replace(job, tie=None)
            elif job.service or job.tie or (stopping and stopping.then is JobState.CANCELLED):
                assert found.state is JobState.CANCELLED
            elif not job.array:
                assert found.state is JobState.HELD


def depths_of(state):
    """Names for the hard-to-reach things that the latest entry did."""
    for job in state.changed_jobs:
        hosts = job.attempts[-1].hosts if job.attempts else ()
        claim = state.ledger.claims.get(("job", job.id))
        leaves = leaves_of(job.condition) if job.condition else ()
        yield ("element" if is_element(job.id) else "array" if job.array else "job", job.state)
        yield from (attempt.ending for attempt in job.attempts)
        yield from (str(each) for each in Suspension if job.orders and job.orders.suspension & each)
        yield from (event.text.split(" for job")[0].split(" w")[0] for event in job.events[-1:])
        depths = {
            "several hosts": len(hosts) > 1,
            "second GPU": any(1 in host.gpus for host in hosts),
            "licence": claim and any(is_shared(share.pool) for share in claim.shares),
            "paired": job.condition and is_paired(job.condition),
            "forgotten target": any(isinstance(leaf, Settled) for leaf in leaves),
            "never holds": "can never hold" in job.reason,
            "outlived by tasks": job.orders and job.orders.result,
            "setback": job.setbacks,
            "avoids": job.avoids,
            "gang": job.attempts and job.tie and job.tie.gang_size > 1,
            "inside": job.attempts and job.spec.reservation,
            "stopped inside": "has lost its resources" in job.reason,
            "reserved task": job.tie and job.tie.inside,
            "task with a volume": job.tie and job.tie.volumes,
            "leased": hosts and "@" in hosts[0].worker,
            "ran after a restore": job.attempts and job.attempts[-1].number > 1000,
        }
        yield from (name for name, is_reached in depths.items() if is_reached)
    yield from ("closed by faults" for w in state.changed_gates if "launches" in w.gate_reason)
    yield from ("under a limit" for _ in state.ledger.quotas.used)


def test_the_random_commands_reach_deep_states():
    seen, effective, refused = set(), set(), 0
    for seed in SEEDS:
        state = State()
        for payload in log(seed):
            before = lasting(state)
            refused += isinstance(apply(state, state.lsn + 1, payload), Refusal)
            seen.update(map(repr, depths_of(state)))
            if lasting(state) != before:
                effective.add(type(command_in(payload)).__name__)
    wanted = [
        *((kind, each) for kind in ("job", "array", "element") for each in JobState),
        *Ending,
        *map(str, Suspension),
        *["several hosts", "second GPU", "licence", "under a limit", "closed by faults"],
        *["paired", "forgotten target", "never holds", "outlived by tasks", "setback", "avoids"],
        *["ran after a restore", "resumed after preemption", "requeued", "requeued to drain"],
        *["gang", "inside", "stopped inside", "reserved task", "task with a volume", "leased"],
        *["retried", "checkpointed", "checkpointed, and told to stop", "modified queue"],
    ]
    assert set(map(repr, wanted)) - seen == set()
    # No later version exists to raise the state to.
    assert {kind.__name__ for kind in Command.__args__} - effective == {"RaiseVersion"}
    assert 0.1 < refused / (len(SEEDS) * ENTRIES) < 0.4


@pytest.mark.parametrize("seed", [12, 16])
def test_processes_with_different_hash_seeds_reach_the_same_digest(tmp_path, seed):
    payloads = log(seed)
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
            [sys.executable, "-c", program, tmp_path / "log", str(100 + seed)],
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
            cwd=Path(__file__).parents[2],
            text=True,
        ).strip()
        for seed in (1, 2)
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
