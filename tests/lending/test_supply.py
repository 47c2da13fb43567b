import pytest

from tests.lending.rig import Rig, cpus
from tests.state.machine import ADMIN, GIB
from xce.model.commands import TendProviders
from xce.model.offers import ActForRole, OfferStep, StepKind
from xce.model.providers import DescribeSupply, HostPhase, ReportHost, Supply, Template
from xce.model.sessions import SessionAction
from xce.model.values import Amount, Label
from xce.model.workers import Gate
from xce.policy.supply import wanted_hosts

TEMPLATES = Template("small", 2, GIB), Template("gpu", 8, 8 * GIB, 1, (Label("zone", "b"),))
SITE = """
[queues.normal]
[queues.shut]
active = false
[queues.home]
pools = ["home"]
[resources.licence]
shared = 1
[limits.capped]
projects = ["capped"]
cpus = 4
"""


class Cloud(Rig):
    def __init__(self, hosts=0, **supply):
        super().__init__(SITE, hosts)
        self.session = self.register("provider", "cloud", ADMIN)
        self.call(DescribeSupply(self.session, Supply(TEMPLATES, **{"maximum": 5} | supply)))

    def ask(self):
        """Return the templates of the hosts that are newly wanted."""
        known, providers = set(self.provided), list(self.state.lending.providers.values())
        self.do(TendProviders(wanted_hosts(self.state, self.outlook, providers)))
        return [host.template for name, host in self.provided.items() if name not in known]

    @property
    def provided(self):
        return self.state.lending.provided


@pytest.mark.parametrize(
    ("job", "wanted"),
    [
        ({"array": "1-5"}, ["small"] * 3),
        ({"array": "1-50"}, ["small"] * 5),
        ({"array": "1-50%2"}, ["small"]),
        ({"array": "1-50", "project": "capped"}, ["small"] * 2),
        ({"array": "1-50", "resources": (Amount("licence", 1),)}, ["small"]),
        ({"gpus": 1}, ["gpu"]),
        ({"require": "select[zone==b]"}, ["gpu"]),
        ({"require": "select[mem>2000]"}, ["gpu"]),
        ({"minimum_tasks": 6, "maximum_tasks": 6}, ["small"] * 3),
        ({"minimum_tasks": 60, "maximum_tasks": 60}, []),
        ({"millicpus": 9000}, []),
        ({"resources": (Amount("licence", 2),)}, []),
        ({"hold": True}, []),
        ({"begin_ms": 10**9}, []),
        ({"queue": "shut"}, []),
        ({"queue": "home"}, []),
    ],
)
def test_only_hosts_that_jobs_could_run_on_are_asked_for_and_only_once(job, wanted):
    cloud = Cloud()
    cloud.submitted(**job)
    assert cloud.ask() == wanted
    cloud.reload()
    assert cloud.ask() == []


def test_the_hosts_that_there_are_go_first_and_reservations_count_as_jobs():
    cloud = Cloud(hosts=1)
    cloud.submit(array="1-4")
    assert cloud.ask() == []
    cloud.reserve(cpus(2), cpus(2))
    assert cloud.ask() == ["small"] * 2


def test_failures_pause_the_provider_for_longer_and_longer_until_a_host_joins():
    cloud = Cloud(minimum=2)
    for pause_ms in (1000, 2000, 4000):
        assert cloud.ask() == ["small"] * 2
        for name in list(cloud.provided):
            cloud.call(ReportHost(cloud.session, name, problem="no stock"))
            assert cloud.provided[name].phase is HostPhase.UNWANTED
            cloud.call(ReportHost(cloud.session, name, is_return=True))
        assert cloud.pass_time(pause_ms - 1).ask() == []
        cloud.pass_time(1)
    cloud.ask()
    cloud.join(next(iter(cloud.provided)))
    assert cloud.state.lending.providers["cloud"].failures == 0


def test_only_an_idle_host_is_drained_and_it_is_remembered_until_it_is_gone():
    cloud = Cloud()
    job = cloud.submitted()
    cloud.ask()
    (name,) = cloud.provided
    cloud.join(name)
    cloud.pass_time().do(TendProviders(idle=(name,)))
    assert cloud.provided[name].phase is HostPhase.JOINED
    cloud.ended(job)
    cloud.do(TendProviders(idle=(name,)))
    assert cloud.state.workers[name].gate is Gate.DRAINING
    assert cloud.kinds(cloud.session) == ["host_wanted", "host_unwanted"]
    cloud.control(cloud.session, SessionAction.CLOSE)
    successor = cloud.register("provider", "cloud", ADMIN)
    cloud.call(ReportHost(successor, name, is_return=True))
    cloud.control(successor, SessionAction.CLOSE)
    cloud.silence(name)
    assert not (cloud.provided or cloud.state.workers or cloud.state.lending.providers)


def test_a_host_that_joins_too_late_gets_no_job():
    cloud = Cloud()
    job = cloud.submitted()
    cloud.ask()
    (name,) = cloud.provided
    cloud.do(TendProviders(late=(name,)))
    cloud.join(name)
    assert cloud.pass_time().state_of(job) == "pending"


def test_a_dead_host_is_returned_with_what_was_kept_on_it():
    cloud = Cloud(maximum=1)
    job_id = cloud.submitted()
    cloud.ask()
    cloud.join(name := next(iter(cloud.provided)), 2)
    cloud.pass_time().ended(job_id)
    cloud.do(ActForRole("user", name, OfferStep(StepKind.CREATE_VOLUME, "data")))
    cloud.do(TendProviders(idle=(name,)))
    assert cloud.provided[name].phase is HostPhase.JOINED
    cloud.silence(name)
    cloud.do(TendProviders(idle=(name,)))
    cloud.call(ReportHost(cloud.session, name, True))
    assert not (cloud.provided or cloud.state.lending.loans.rows)
