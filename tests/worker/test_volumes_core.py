"""When the agent deletes a persistent volume, and when it says so."""

from msgspec.structs import replace

from tests.worker.test_agent_core import CONTACT, Host, only, start
from xce.model.attempts import AttemptId, AttemptResult, Ending
from xce.model.worker_messages import Heartbeat, ReportVolumes, VolumeUse
from xce.worker.core.agent_effects import DeleteVolume, Send
from xce.worker.core.disposals import RETRY_MS
from xce.worker.core.history import History
from xce.worker.core.keeper import KeeperCore
from xce.worker.core.keeper_messages import Launch, Results, Start


def dooming(*volumes):
    return replace(CONTACT, doomed_volumes=volumes)


def steps(effects):
    """The volumes to delete, and those that are reported."""
    bodies = [send.frame.body for send in only(Send, effects)]
    reported = [each for report in only(ReportVolumes, bodies) for each in report.deleted]
    return [each.volume for each in only(DeleteVolume, effects)], reported


def beat(host, *doomed):
    host.wait()
    return steps(host.answer(Heartbeat, dooming(*doomed)))


def deleted(host, volume, problem=""):
    return steps(host.note(host.core.on_volume_deleted(volume, problem, host.now_ms)))


def test_it_is_deleted_once_and_then_reported_until_the_cluster_has_heard():
    host = Host()
    assert steps(host.join(dooming(7, 8))) == ([7, 8], [])
    assert beat(host, 7, 8) == ([], [])
    assert deleted(host, 7) == ([], [7])
    assert beat(host, 7, 8) == ([], [7])
    host.close()
    assert deleted(host, 8) == ([], [])
    assert steps(host.join(dooming(8))) == ([], [8])
    assert beat(host) == ([], [])
    assert beat(host, 7) == ([7], [])  # A backup has brought it back since.


def test_a_failure_is_logged_once_and_tried_again_but_never_reported():
    host = Host()
    host.join(dooming(7))
    for _ in range(2):
        assert deleted(host, 7, "it is busy") == ([], [])
        failed_ms = host.now_ms
        while host.core.next_deadline() < failed_ms + RETRY_MS:
            assert beat(host, 7) == ([], [])
        assert beat(host, 7) == ([7], [])
    (warning,) = host.warnings
    assert warning.startswith("volume 7 can't be deleted: it is busy")
    assert deleted(host, 7) == ([], [7])


def test_it_waits_for_an_attempt_that_the_cluster_has_given_up():
    host, order = Host(), start(job_id=9)
    host.join()
    host.frame(replace(order, body=replace(order.body, volumes=(VolumeUse(7, "data"),))))
    assert beat(host, 7, 8) == ([8], [])
    result = AttemptResult(9, 1, Ending.STOPPED)
    host.note(host.core.on_keeper_message(Results((result,)), host.now_ms))
    assert beat(host, 7, 8) == ([7], [])


def test_a_new_agent_learns_from_the_keeper_which_are_in_use():
    keeper, host = KeeperCore("j", History(), "boot"), Host()
    keeper.on_message(Start(AttemptId(1, 1), Launch(volumes=(VolumeUse(6, "runs"),))), 0)
    keeper.take_batch(0)
    keeper.on_written(0)
    keeper.on_message(Start(AttemptId(2, 1), Launch(volumes=(VolumeUse(7, "waits"),))), 0)
    host.note(host.core.on_keeper_message(keeper.inventory(), 0))
    assert steps(host.join(dooming(6, 7, 8))) == ([8], [])
