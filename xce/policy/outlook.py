"""What the policies know beyond the state: the time, who can be reached, and what they measure."""

from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, field

from xce.model.dispatching import GivenReason
from xce.model.site import Instance, Resource, ResourceKind
from xce.model.values import LOAD_INDICES, Label, Value
from xce.model.worker_messages import ReportLoad, Sensor
from xce.model.workers import WorkerState
from xce.policy.cpu_use import CpuUse
from xce.state.ledger import Stock
from xce.state.site import Host, Site
from xce.state.tables import State


def sensor_name(resource: str, instance: Instance | None) -> str:
    return f"{resource}/{instance.name}" if instance and instance.name else resource


class Readings:
    """The latest report of each connected worker. A new primary starts with none."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, Value]] = {}
        self.problems: dict[str, tuple[Label, ...]] = {}
        self.cpu_use = CpuUse()
        self._reporters: dict[str, str] = {}  # The one worker that runs each shared sensor.

    def on_report(self, worker: str, report: ReportLoad) -> None:
        self.values[worker] = {reading.name: reading.value for reading in report.readings}
        self.problems[worker] = report.problems

    def on_gone(self, worker: str) -> None:
        self.values.pop(worker, None)
        self.problems.pop(worker, None)
        self.cpu_use.on_gone(worker)
        self._reporters = {name: each for name, each in self._reporters.items() if each != worker}

    def value(self, site: Site, host: Host, name: str) -> Value | None:
        if name in site.shared:
            instance = host.instances.get(name)
            return self.shared(sensor_name(name, instance)) if instance else None
        is_expected = name in LOAD_INDICES or name in site.measured
        return self.values.get(host.name, {}).get(name) if is_expected else None

    def shared(self, sensor: str) -> Value | None:
        return self.values.get(self._reporters.get(sensor, ""), {}).get(sensor)

    def sensors_for(self, site: Site, worker: str) -> tuple[Sensor, ...]:
        """A shared sensor goes to the first worker to ask. One that it fails on hands it on."""
        return tuple(
            Sensor(
                name, resource.script, resource.interval_ms, resource.kind is ResourceKind.STRING
            )
            for resource in site.settings.resources
            if resource.script
            for name in self._names_for(site, resource, worker)
        )

    def _names_for(self, site: Site, resource: Resource, worker: str) -> Iterable[str]:
        if not _may_run(site, resource, worker):
            return ()
        if not resource.instances:
            return (resource.name,)
        instance = site.hosts[worker].instances.get(resource.name)
        # Hosts that are named for the script may be outside every instance.
        instances = resource.instances if resource.hosts else [instance] if instance else []
        names = [sensor_name(resource.name, each) for each in instances]
        for name in names:
            reporter = self._reporters.get(name)
            if (
                reporter is None
                or not _may_run(site, resource, reporter)
                or self._fails(reporter, name)
            ):
                self._reporters[name] = worker
        return [name for name in names if self._reporters[name] == worker]

    def _fails(self, worker: str, sensor: str) -> bool:
        return any(problem.name == sensor for problem in self.problems.get(worker, ()))


def _may_run(site: Site, resource: Resource, worker: str) -> bool:
    return worker in site.hosts and site.host_groups.admits(resource.hosts, worker)


@dataclass(frozen=True, slots=True)
class Outlook:
    now_ms: int  # The time that the next entry would carry.
    reachable: Collection[str]  # The workers that could be sent a start now.
    readings: Readings
    # Those whose connection this primary saw end. Any other may be on its way from the last one.
    departed: Container[str] = ()
    # Of executors' nodes, what they report as used by others than this cluster.
    withheld: Mapping[Stock, int] = field(default_factory=dict)
    given_reasons: Mapping[int, GivenReason] = field(default_factory=dict)  # By job.

    @staticmethod
    def stale(state: State, wall_ms: int) -> "Outlook":
        """For a controller that is not the primary, and has no word from the workers."""
        live = {each.name for each in state.workers.values() if each.state is WorkerState.OK}
        return Outlook(max(wall_ms, state.now_ms), live, Readings())
