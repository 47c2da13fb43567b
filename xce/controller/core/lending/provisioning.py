"""When to ask providers for hosts, and when to give one back. The timers are the primary's own."""

from collections import Counter

from xce.controller.core.fleet import Fleet
from xce.model.commands import TendProviders
from xce.model.providers import HostPhase, ProvidedHost, Provider
from xce.model.sessions import SessionKind
from xce.model.workers import WorkerState
from xce.policy.supply import wanted_hosts
from xce.state.lending.providing import COMING, is_idle
from xce.state.tables import State

LOOK_MS = 250
LOOK_MS_PER_WORKER = 1


class Provisioning:
    def __init__(self, state: State, fleet: Fleet) -> None:
        self._state, self._fleet = state, fleet
        self._since: dict[tuple[str, str], int] = {}  # By host and what it has been since then.

    @property
    def period_ms(self) -> int:
        return LOOK_MS + LOOK_MS_PER_WORKER * len(self._state.workers)

    def decide(self, connected: set[int]) -> TendProviders | None:
        """Nothing is done for a provider that is not there to act on it."""
        lending, outlook = self._state.lending, self._fleet.outlook
        present = {
            name: provider
            for name, provider in lending.providers.items()
            if (session := lending.sessions.for_site(SessionKind.PROVIDER, name))
            and session.id in connected
        }
        idle, late = self._overdue(present)
        askable = [each for each in present.values() if each.not_before_ms <= outlook.now_ms]
        # After a failover, the hosts that there are seem useless until they have dialled in.
        is_known = all(
            name in outlook.reachable or name in outlook.departed
            for name, worker in self._state.workers.items()
            if worker.state is WorkerState.OK and not worker.lender
        )
        wanted = wanted_hosts(self._state, outlook, askable) if askable and is_known else ()
        command = TendProviders(wanted, idle if is_known else (), late)
        return None if command == TendProviders() else command

    def _overdue(self, present: dict[str, Provider]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        hosts = [each for each in self._state.lending.provided.values() if each.provider in present]
        now, earlier = self._fleet.now, self._since
        self._since = {
            key: earlier.get(key, now) for each in hosts if (key := self._standing(each))[1]
        }
        spare = Counter(each.provider for each in hosts if each.phase is HostPhase.JOINED)
        idle, late = [], []
        for (name, standing), since in self._since.items():
            provider = present[self._state.lending.provided[name].provider]
            supply = provider.supply
            if now - since < (supply.idle_ms if standing.startswith("idle") else supply.join_ms):
                continue
            if standing == "coming":
                late.append(name)
            elif standing == "gone" or spare[provider.name] > supply.minimum:
                spare[provider.name] -= 1
                idle.append(name)
        return tuple(idle), tuple(late)

    def _standing(self, host: ProvidedHost) -> tuple[str, str]:
        state, name = self._state, host.name
        if host.phase in COMING:
            return name, "coming"
        if host.phase is not HostPhase.JOINED or not is_idle(state, name):
            return name, ""
        if name not in state.workers or state.workers[name].state is not WorkerState.OK:
            return name, "gone"
        # A short job may come and go between two looks.
        starts = (state.jobs.last_start_ms.get((queue, name), 0) for queue in state.site.queues)
        return name, f"idle since the start at {max(starts)}"
