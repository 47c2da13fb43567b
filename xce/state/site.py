"""The hosts as the scheduler sees them: what workers say, under the rules of `cluster.toml`."""

from dataclasses import dataclass

from msgspec.structs import replace

from xce.model.claims import CPU, GPU, MEMORY, PORTS, SLOTS, gpu_device, shared_pool
from xce.model.config import Settings
from xce.model.groups import Groups
from xce.model.limits import MIB
from xce.model.site import (
    DEFAULT_POOL,
    SIGNAL_METHOD,
    CheckpointMethod,
    Instance,
    ResourceKind,
    Threshold,
    Window,
)
from xce.model.values import Value
from xce.model.workers import HostFacts, Lender

UNLIMITED_SLOTS = 2**40
_MEASURED_INDICES = ("tmp", "swp")


@dataclass(frozen=True, slots=True, eq=False)
class Host:
    name: str
    facts: HostFacts  # With the type, model, labels and taints of the rules.
    cpu_factor: float
    pools: tuple[str, ...]
    window: Window | None
    thresholds: tuple[Threshold, ...]
    values: dict[str, Value]  # What expressions see, and what neither claims nor readings change.
    capacity: dict[str, int]
    instances: dict[str, Instance]  # Of the shared resources that reach it.
    only_user: str  # If given, it runs nobody else's jobs.
    dedicated: str  # If given, it runs only this owner's dedicated jobs.
    labels: dict[str, str]
    lender: Lender | None  # If given, it is an executor's node.

    def pool_of(self, resource: str) -> str:
        instance = self.instances.get(resource)
        return self.name if instance is None else shared_pool(resource, instance.name)


class Site:
    """Nothing here is stored: it follows from the configuration and the workers."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.queues = {queue.name: queue for queue in settings.queues}
        self.default_queue = next(queue.name for queue in settings.queues if queue.default)
        self.user_groups = Groups(settings.user_groups)
        self.host_groups = Groups(settings.host_groups)
        self.resources = {resource.name: resource for resource in settings.resources}
        self.methods = {SIGNAL_METHOD: CheckpointMethod(SIGNAL_METHOD)} | {
            method.name: method for method in settings.checkpoint_methods
        }
        self.shared = frozenset(each.name for each in settings.resources if each.instances)
        # Only a reading tells how much there is of these.
        self.measured = frozenset(
            [*_MEASURED_INDICES, *(each.name for each in settings.resources if each.script)]
        )
        self.shared_pools = {
            shared_pool(resource.name, instance.name): {resource.name: int(instance.value.number)}
            for resource in settings.resources
            for instance in resource.instances
            if resource.kind is ResourceKind.NUMERIC and instance.value and not resource.script
        }
        self.hosts: dict[str, Host] = {}
        self.changes = 0  # Of the hosts, for whoever caches what follows from them.

    def set_host(self, name: str, facts: HostFacts, lender: Lender | None = None) -> Host:
        host = self.hosts[name] = self.describe(name, facts, lender)
        self.changes += 1
        return host

    def remove_host(self, name: str) -> None:
        del self.hosts[name]
        self.changes += 1

    def describe(self, name: str, facts: HostFacts, lender: Lender | None = None) -> Host:
        rules = [rule for rule in self.settings.hosts if self.host_groups.matches(rule.hosts, name)]
        labels = {label.name: label for label in facts.labels}
        taints = {taint.name: taint for taint in facts.taints}
        own: dict[str, Value] = {each.name: each.amount for each in facts.resources}
        thresholds: dict[str, Threshold] = {}
        cpu_factor, slots, window = 1.0, UNLIMITED_SLOTS, None
        pools: tuple[str, ...] = (lender.pool if lender else DEFAULT_POOL,)
        any_user, dedicated = False, ""
        for rule in rules:
            dedicated = dedicated if rule.dedicated is None else rule.dedicated
            any_user = any_user if rule.any_user is None else rule.any_user
            facts = replace(facts, type=rule.type or facts.type, model=rule.model or facts.model)
            cpu_factor = cpu_factor if rule.cpu_factor is None else rule.cpu_factor
            slots = slots if rule.slots is None else rule.slots
            pools = pools if rule.pools is None else rule.pools
            window = rule.dispatch_window or window
            labels |= {label.name: label for label in rule.labels}
            taints |= {taint.name: taint for taint in rule.taints}
            own |= {reading.name: reading.value for reading in rule.resources}
            thresholds |= {threshold.name: threshold for threshold in rule.thresholds}
        facts = replace(facts, labels=tuple(labels.values()), taints=tuple(taints.values()))

        values: dict[str, Value] = {each.name: each.value or 1 for each in facts.labels}
        capacity = {CPU: facts.cpus * 1000, MEMORY: facts.memory_bytes, SLOTS: slots}
        capacity |= {GPU: facts.gpus} | dict.fromkeys(map(gpu_device, range(facts.gpus)), 1)
        capacity[PORTS] = facts.port_count
        for key, value in own.items():
            resource = self.resources.get(key)
            if key in self.shared or key in self.measured:
                continue
            if isinstance(value, str) or (resource and resource.kind is not ResourceKind.NUMERIC):
                values[key] = value
            else:
                capacity[key] = int(value)
        instances = self._instances(name)
        for key, instance in instances.items():
            if instance.value and self.resources[key].kind is not ResourceKind.NUMERIC:
                values[key] = instance.value.value
        values |= {
            "hname": name,
            "type": facts.type,
            "model": facts.model,
            "cpuf": cpu_factor,
            "ncpus": facts.cpus,
            "ngpus": facts.gpus,
            "maxmem": facts.memory_bytes / MIB,
            "maxswp": facts.swap_bytes / MIB,
            "maxtmp": facts.temporary_bytes / MIB,
        }
        limits = tuple(thresholds.values())
        only_user = "" if any_user else facts.user
        return Host(
            name,
            facts,
            cpu_factor,
            pools,
            window,
            limits,
            values,
            capacity,
            instances,
            only_user,
            dedicated,
            {name: label.value for name, label in labels.items()},
            lender,
        )

    def _instances(self, host: str) -> dict[str, Instance]:
        found: dict[str, Instance] = {}
        for resource in self.settings.resources:
            for instance in resource.instances:
                if self.host_groups.admits(instance.hosts, host):
                    found[resource.name] = instance
                    break
        return found
