"""No controller leaves with history that the others lack."""

from tests.history.scene import assert_whole, forget, gaps, members, run_jobs, with_history
from tests.scenarios.staging import Line, drop
from tests.simulator.cluster import address_of
from xce.model.admin_messages import AddMember, RemoveMember, TransferPrimary
from xce.model.errors import Status
from xce.model.history_messages import HistoryRows
from xce.model.messages import Done


def add(cluster, *names):
    for name in names:
        cluster.new_controller(name).start()
        assert cluster.client.call(AddMember(name, address_of(name))) == Done()
        cluster.settle()


def drop_pages(cluster):
    drop(cluster, HistoryRows, lambda page: page.rows)


def test_every_founder_can_be_replaced_and_the_last_waits_for_its_history_to_be_copied():
    cluster = with_history()
    forget(cluster)
    drop_pages(cluster)
    for new, old in (("c4", "c1"), ("c5", "c2")):
        add(cluster, new)
        assert cluster.client.call(RemoveMember(old)) == Done()
        cluster.controllers[old].wipe()
        run_jobs(cluster, 1)
    add(cluster, "c6")
    for primary in ("c4", "c3"):
        assert cluster.client.call(TransferPrimary(primary)) == Done()
        refusal = Line(cluster, cluster.primary).ask(RemoveMember("c3"))
        assert refusal.status is Status.CONFLICT and "only c3 has LSN 1 to" in refusal.message

    removal = cluster.client.begin(RemoveMember("c3"))
    cluster.world.run_for(100)
    assert not removal.is_done
    cluster.network.heal()
    cluster.until(lambda: removal.is_done)
    assert removal.result == Done()
    cluster.controllers["c3"].wipe()
    assert_whole(cluster)
    assert [each.name for each in members(cluster)] == ["c4", "c5", "c6"]


def test_the_only_two_holders_cannot_both_leave_at_once():
    cluster = with_history(2)
    forget(cluster)
    drop_pages(cluster)
    add(cluster, "c3", "c4")
    cluster.client.call(TransferPrimary("c3"))
    line = Line(cluster, cluster.primary)
    answers = list(map(line.answer, [line.send(RemoveMember(name)) for name in ("c1", "c2")]))
    assert answers.count(Done()) == 1
    assert any("only c" in getattr(answer, "message", "") for answer in answers)


def test_a_silent_controller_that_may_hold_a_gap_goes_only_when_asked_twice():
    cluster = with_history(1)
    forget(cluster)
    drop_pages(cluster)
    add(cluster, "c2", "c3")
    cluster.controllers["c1"].crash()
    line = Line(cluster, cluster.elect())
    assert gaps(cluster.primary)
    assert "c1 does not answer, and may be the only one" in line.ask(RemoveMember("c1")).message
    assert line.ask(RemoveMember("c1")) == Done()


def test_a_waiting_removal_is_answered_when_the_primary_loses_its_role():
    cluster = with_history(1)
    forget(cluster)
    drop_pages(cluster)
    add(cluster, "c2", "c3")
    line = Line(cluster, cluster.primary)
    removal = line.send(RemoveMember("c1"))
    cluster.client.call(TransferPrimary("c2"))
    assert line.answer(removal).status is Status.NOT_PRIMARY
