"""The same commands give the same state under XCE's Raft and under PySyncObj's."""

from contextlib import closing
from random import Random

import pytest

from tests.independent.engine import Engine
from tests.simulator import random_run
from tests.simulator.cluster import SimulatedCluster
from tests.simulator.scheduling import random_run as scheduling_run
from tests.state.commands import random_payloads
from xce.model.messages import Submitted
from xce.raft.messages import EntryKind
from xce.state.apply import apply, skip
from xce.state.image import Image
from xce.state.tables import State


def log_and_digests(cluster):
    """The committed payloads, and the digest that each controller has after the last of them."""
    cluster.settle()
    log = cluster.checker.committed
    members = cluster.primary.raft.log.membership.members
    states = [cluster.controllers[member.name].state for member in members]
    assert {state.lsn for state in states} == {len(log)}
    payloads = [entry.payload if entry.kind is EntryKind.COMMAND else None for entry in log]
    return payloads, [Image.of(state).digest() for state in states]


def compare(payloads, expected):
    """One node misses the middle third, and can get it only from its leader's compacted log."""
    first, second = len(payloads) // 3, 2 * len(payloads) // 3
    with closing(Engine()) as engine:
        leader, _, absent = engine.addresses
        engine.feed(payloads[:first])
        earlier_life = engine.stop(absent)
        engine.feed(payloads[first:second])
        engine.compact()
        engine.start(absent)
        engine.catch_up()
        engine.feed(payloads[second:])

    assert set(engine.machines[absent].restored_at) == {second}
    assert first + 1 not in engine.machines[absent].digests
    for machine in (earlier_life, *engine.machines.values()):
        assert machine.digests.items() <= engine.machines[leader].digests.items()
    found = {machine.digests[len(payloads)] for machine in engine.machines.values()}
    assert found == set(expected), "the engines' digests differ"


@pytest.fixture(scope="module")
def random_commands():
    """Valid and invalid ones, which XCE commits under three primaries in turn."""
    cluster = SimulatedCluster(seed=1).start(settings='[persist]\nsnapshot_wal_size = "4K"')
    cluster.checker.on_applied = lambda command: None  # No worker ran these attempts.
    payloads = random_payloads(Random(1), 450)
    for start in range(0, len(payloads), 150):
        deposed = cluster.primary
        deposed.crash(power=True)
        primary = cluster.elect(besides=deposed)
        for payload in payloads[start : start + 150]:
            primary.raft.leadership.propose(payload)
        cluster.world.run_for(500)
        deposed.start()
        cluster.settle()
    committed, digests = log_and_digests(cluster)
    assert set(payloads) <= set(committed) and len(digests) == 3
    return committed, digests


@pytest.mark.parametrize("run", [random_run.run, scheduling_run.run], ids=["plain", "scheduling"])
def test_the_log_of_a_faulty_run_gives_the_same_digest(run):
    """Any change to the simulator changes what a seed does, so take the first that does enough."""
    runs = (run(seed) for seed in range(20))
    cluster = next(
        cluster
        for cluster, faults in runs
        if sum(faults.values()) and len(cluster.checker.committed) > 100
    )
    compare(*log_and_digests(cluster))


def test_random_commands_give_the_same_digest(random_commands):
    compare(*random_commands)


def test_the_comparison_fails_if_a_command_is_left_out(random_commands):
    payloads, digests = random_commands
    state = State()
    outcomes = [
        apply(state, lsn, payload) if payload else skip(state, lsn)
        for lsn, payload in enumerate(payloads, 1)
    ]
    first_submit = payloads[list(map(type, outcomes)).index(Submitted)]
    # Its LSN is kept, or that alone would change the digest.
    with pytest.raises(AssertionError, match="digests differ"):
        compare([None if each is first_submit else each for each in payloads], digests)
