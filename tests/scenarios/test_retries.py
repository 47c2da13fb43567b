"""A write that is sent again takes effect once."""

from random import Random

import pytest

from tests.scenarios.staging import Line, Tap, commands, cut_from_peers, drop, started, usurp
from tests.simulator import workload
from xce.model.commands import Forget
from xce.model.errors import NoPrimary, Status
from xce.model.identity import RequestId
from xce.model.messages import Submit, Submitted


def test_a_submit_whose_answer_was_lost_gets_its_first_result_from_the_next_primary():
    cluster = started()
    old, tap = cluster.primary, Tap(cluster)
    drop(cluster, Submitted)
    write = cluster.client.begin(Submit(cluster.spec()))
    cluster.until(lambda: tap.sent(Submitted, old))
    old.crash()
    cluster.network.heal()
    cluster.until(lambda: write.is_done)
    new = cluster.primary
    assert tap.sent(Submit, target=new)
    assert write.result == tap.sent(Submitted, old)[0].body

    request = tap.sent(Submit)[0].body.request
    assert Line(cluster, new).ask(Submit(cluster.spec(), request)).status is Status.CONFLICT
    assert list(new.state.jobs.rows) == [write.result.job_id]


def test_a_write_in_flight_is_unknown_and_never_gets_the_result_of_the_entry_that_replaced_it():
    cluster = started()
    old = cluster.primary
    line, spec = Line(cluster, old), cluster.spec()
    cut_from_peers(cluster, old)
    in_flight = [line.send(Submit(spec)), line.send(Submit(cluster.spec()))]
    new = usurp(cluster, old)
    other = Line(cluster, new).ask(Submit(cluster.spec()))
    assert old.is_primary and old.raft.log.last_lsn == new.state.lsn
    cluster.network.heal()
    cluster.settle()
    assert [line.answer(seq).status for seq in in_flight] == [Status.OUTCOME_UNKNOWN] * 2
    assert line.ask(Submit(spec)).status is Status.NOT_PRIMARY
    assert list(old.state.jobs.rows) == [other.job_id]


def test_a_client_is_forgotten_by_an_entry_and_its_late_retry_is_refused():
    cluster = started(settings='[persist]\nclient_retain = "5s"')
    old = cluster.primary
    (admin,) = old.state.clients.known
    submit = Submit(cluster.spec(), RequestId(77, 1, old.state.lsn, 1))
    job_id = Line(cluster, old).ask(submit).job_id
    cluster.settle()
    cluster.until(lambda: all(77 not in node.state.clients.known for node in cluster.standbys))
    cluster.settle()
    assert commands(cluster, Forget) == [(old.raft.term, Forget(clients=(admin, 77)))]
    old.crash()
    new = cluster.elect()
    assert Line(cluster, new).ask(submit).status is Status.CLIENT_FORGOTTEN
    assert list(new.state.jobs.rows) == [job_id]


@pytest.mark.parametrize("seed", range(2))
def test_clients_that_are_forgotten_while_their_answers_are_lost_write_nothing_twice(
    monkeypatch, seed
):
    settings = workload.SETTINGS.replace("[persist]", '[persist]\nclient_retain = "1s"')
    monkeypatch.setattr(workload, "SETTINGS", settings)
    cluster = started(seed=seed, workers=1, settings=workload.random_settings(Random(seed)))
    load = workload.Workload(cluster)
    for _ in range(2):
        cluster.world.run_for(1000)
        drop(cluster, Submitted)
        cluster.world.run_for(6000)
        (primary := cluster.elect()).crash()
        cluster.network.heal()
        primary.start()
    load.is_running = False
    cluster.until(lambda: all(client.is_idle for client in load.clients), 120_000)
    load.check()
    results = [each.result for client in load.clients for each in client.history]
    assert any(isinstance(each, NoPrimary) and "no longer" in str(each) for each in results)
