"""A whole simulated cluster, for scripted scenarios and for random runs."""

import itertools

from tests.simulator.checker import Checker
from tests.simulator.client import SimulatedClient
from tests.simulator.controller import SimulatedController
from tests.simulator.network import Network
from tests.simulator.worker import SimulatedWorker
from tests.simulator.world import World
from xce.controller.core.setup import Setup
from xce.model.identity import Identity, Role
from xce.model.jobs import FINAL_STATES, JobSpec
from xce.model.messages import ApplyConfig, ConfigApplied, Credentials, Submit, Submitted
from xce.model.tokens import Token, hash_token
from xce.model.workers import HostFacts

CLUSTER_ID = "simulated"
TOKENS = {
    "admin": Identity("root", Role.ADMIN),
    "user": Identity("user", Role.USER),
    "worker": Identity("", Role.WORKER),
    **{name: Identity(name, Role.USER) for name in ("synthesis", "layout", "guest")},
}


def by_digest(tokens):
    rows = (Token(hash_token(secret), each.user, each.role) for secret, each in tokens.items())
    return {token.digest: token for token in rows}


TOO_LARGE = 1000 * 1000  # Millicpus that no simulated worker has, for a job that must stay pending.


def address_of(name):
    return f"{name}:7301"


class SimulatedCluster:
    def __init__(self, controllers=3, seed=0, trace=None, checker=None):
        self.world = World(seed, trace)
        self.network = Network(self.world)
        self.checker = checker or Checker()
        names = [f"c{number}" for number in range(1, controllers + 1)]
        self.founders = {name: address_of(name) for name in names}
        self.controllers, self.workers, self.clients = {}, {}, []
        self._job_numbers, self._client_numbers = itertools.count(1), itertools.count(1)
        for name in names:
            self.new_controller(name)
        self.client = self.new_client()

    def start(self, workers=0, settings=None):
        for controller in self.controllers.values():
            controller.start()
        self.settle()
        if settings:
            assert isinstance(self.client.call(ApplyConfig(settings)), ConfigApplied)
        for _ in range(workers):
            self.new_worker().start()
        self.until(lambda: len(self.primary.core.replica.primary.fleet.reachable) == workers)
        self.settle()
        return self

    def new_controller(self, name, cluster_id=CLUSTER_ID, **options):
        setup = Setup(
            "lab", cluster_id, name, address_of(name), self.founders, by_digest(TOKENS), **options
        )
        self.controllers[name] = SimulatedController(self.world, self.network, self.checker, setup)
        return self.controllers[name]

    def new_worker(self, cpus=2, memory_bytes=2**30, name=None, **facts):
        name = name or f"w{len(self.workers) + 1}"
        credentials, facts = (
            Credentials(name, "worker", CLUSTER_ID),
            HostFacts(cpus, memory_bytes, **facts),
        )
        addresses = tuple(self.founders.values())
        self.workers[name] = SimulatedWorker(
            self.world, self.network, self.checker, credentials, facts, addresses
        )
        return self.workers[name]

    def new_client(self, timeout_ms=20_000, token="admin", only=None):
        credentials = Credentials(f"client{next(self._client_numbers)}", token, CLUSTER_ID)
        addresses = [address_of(only)] if only else self.founders.values()
        self.clients.append(
            SimulatedClient(
                self.world, self.network, self.checker, credentials, addresses, timeout_ms
            )
        )
        return self.clients[-1]

    @property
    def primary(self):
        """The ready primary of the highest term, if there is one."""
        primaries = [each for each in self.controllers.values() if each.is_primary]
        return max(primaries, key=lambda each: each.raft.term, default=None)

    @property
    def standbys(self):
        return [each for each in self.controllers.values() if each is not self.primary]

    def until(self, condition, within_ms=30_000):
        assert self.world.run_until(condition, within_ms), "the condition never came true"

    def elect(self, *, besides=None, within_ms=30_000):
        self.until(lambda: self.primary not in (None, besides), within_ms)
        return self.primary

    def is_settled(self):
        """Every member votes, under the incarnation that it runs as, and has applied everything."""
        primary = self.primary
        if primary is None:
            return False
        log = primary.raft.log
        return all(
            member.voter
            and (node := self.controllers[member.name]).is_up
            and node.raft.me == member.peer
            and node.raft.leader == primary.name
            and node.state.lsn == log.last_lsn
            for member in log.membership.members
        )

    def settle(self, within_ms=60_000):
        self.until(self.is_settled, within_ms)

    def isolate(self, process):
        for other in (*self.controllers.values(), *self.workers.values(), *self.clients):
            if other is not process:
                self.network.cut(process.name, other.name)

    def spec(self, duration_ms=10, exit_code=0, **fields):
        arguments = (b"run", b"%d" % duration_ms, b"%d" % exit_code)
        return JobSpec(arguments, name=f"job{next(self._job_numbers)}", **fields)

    def submit(self, duration_ms=10, exit_code=0, **fields):
        result = self.client.call(Submit(self.spec(duration_ms, exit_code, **fields)))
        assert isinstance(result, Submitted), result
        return result.job_id

    def job(self, job_id):
        return self.checker.jobs[job_id]

    def finish(self, job_id, within_ms=60_000):
        self.until(lambda: self.job(job_id).state in FINAL_STATES, within_ms)
        return self.job(job_id)
