"""Fetches and containers in the simulator."""

from tests.scenarios.staging import Tap, started
from xce.model.jobs import JobState
from xce.model.launch import Container, Fetch
from xce.model.worker_messages import StartAttempt

SITE = """
[fetch]
timeout = "5s"

[launchers.podman]
default = true
options = ["--tz=local"]
"""


def test_the_sites_limits_and_launcher_reach_the_worker_across_a_failover():
    cluster = started(workers=1, settings=SITE)
    tap = Tap(cluster)
    good, failing, slow = (
        cluster.submit(fetch=(Fetch(f"file:///run/{words}"),), container=Container("image"))
        for words in ("1000/0", "1000/3", "6000/0")
    )
    cluster.primary.crash()
    assert cluster.finish(good).state is JobState.SUCCEEDED
    assert "can't fetch file:///run/1000/3" in cluster.finish(failing).reason
    assert "it took longer than 5s" in cluster.finish(slow).reason
    assert len(tap.sent(StartAttempt)) >= 3
    assert {each.body.launcher.options for each in tap.sent(StartAttempt)} == {("--tz=local",)}
