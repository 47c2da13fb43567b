"""What the clients return about services."""

import os
from datetime import datetime

from xce.client.file_spelling import job_keys, rule_keys
from xce.client.result_base import Result, optional_time, to_cpus
from xce.client.update_results import Update, update_result
from xce.model import service_messages
from xce.model.job_ids import format_job_id
from xce.model.service_messages import InstanceState, InstanceView, ServiceChanged, ServiceView
from xce.model.services import NO_VERSION, NOT_STATED, ServiceDefinition


class Instance(Result):
    number: int
    state: str
    reason: str
    version: int | None  # Of its job, or else of its next one.
    job_id: str | None  # Its current job, or else its last.
    worker: str | None
    host: str | None  # At which its worker is reached.
    address: str | None  # That host, with the instance's first port if it has one.
    ports: dict[str, int]
    since: datetime | None  # When it started. For a throttled one, when it will.
    restarts: int
    links: dict[str, str]

    def __hash__(self) -> int:
        return hash((self.number, self.state))  # Its dicts can't be hashed.


class Service(Result):
    name: str
    environment: str
    owner: str
    full_name: str  # `OWNER/ENVIRONMENT/NAME`.
    version: int
    size: int  # How many instances it should have.
    minimum: int | None
    counts: dict[str, int]  # Of instances, by state.
    cpus_used: float
    mem_used: int
    gpus_used: int
    command: tuple[str, ...]
    tier: str
    ports: tuple[str, ...]
    contact: str
    metadata: dict[str, str]
    settings: dict[str, str]  # The keys that are not at their defaults, as TOML spells them.
    removed: bool  # It goes once its jobs have ended.
    instances: tuple[Instance, ...]
    update: Update | None  # The latest, without its events.

    def __hash__(self) -> int:
        return hash((self.full_name, self.version))


class ServiceChange(Result):
    full_name: str
    update: int | None  # The number of the update that it began or acted on.
    changed: bool


class KeyChange(Result):
    """Values are as TOML spells them. None means that the key is absent, or at its default."""

    key: str
    old: str | None
    new: str | None


class ServiceDiff(Result):
    full_name: str
    new: bool
    added: tuple[int, ...]
    removed: tuple[int, ...]
    changed: tuple[int, ...]
    unchanged: tuple[int, ...]
    keys: tuple[KeyChange, ...]  # A key has one for each old value that instances have.


def _instance_result(view: InstanceView) -> Instance:
    address = view.host
    if address and view.ports:
        address = (f"[{address}]" if ":" in address else address) + f":{view.ports[0].amount}"
    return Instance(
        number=view.number,
        state=view.state.name.lower(),
        reason=view.reason,
        version=None if view.version == NO_VERSION else view.version,
        job_id=format_job_id(view.job_id) if view.job_id else None,
        worker=view.worker or None,
        host=view.host or None,
        address=address or None,
        ports={port.name: port.amount for port in view.ports},
        since=optional_time(view.since_ms),
        restarts=view.restarts,
        links={link.name: link.value for link in view.links},
    )


def service_result(view: ServiceView) -> Service:
    full_name, rules = f"{view.owner}/{view.environment}/{view.name}", view.rules
    counts = dict(zip(InstanceState, view.counts, strict=False))
    return Service(
        name=view.name,
        environment=view.environment,
        owner=view.owner,
        full_name=full_name,
        version=view.version,
        size=view.size,
        minimum=None if rules.minimum == NOT_STATED else rules.minimum,
        counts={state.name.lower(): counts.get(state, 0) for state in InstanceState},
        cpus_used=to_cpus(view.millicpus),
        mem_used=view.memory_bytes,
        gpus_used=view.gpus,
        command=tuple(map(os.fsdecode, view.job.arguments)),
        tier=view.job.tier.name.lower(),
        ports=view.job.ports,
        contact=rules.contact,
        metadata={label.name: label.value for label in rules.metadata},
        settings=job_keys(view.job) | rule_keys(rules),
        removed=view.is_removed,
        instances=tuple(map(_instance_result, view.instances)),
        update=update_result(full_name, view.update) if view.update else None,
    )


def change_result(answer: ServiceChanged) -> ServiceChange:
    return ServiceChange(answer.name, answer.update or None, answer.changed)


def diff_result(answer: service_messages.ServiceDiff, wanted: ServiceDefinition) -> ServiceDiff:
    new_job = job_keys(wanted.job)
    pairs = [(job_keys(job), new_job) for job in answer.earlier_jobs]
    if answer.is_new:
        pairs = [({}, new_job | rule_keys(wanted.rules))]
    elif not wanted.update.only:  # A canary leaves the rules as they are.
        pairs.append((rule_keys(answer.earlier_rules), rule_keys(wanted.rules)))
    changes = (
        KeyChange(key, old.get(key), new.get(key))
        for old, new in pairs
        for key in new | old
        if old.get(key) != new.get(key)
    )
    return ServiceDiff(
        full_name=answer.name,
        new=answer.is_new,
        added=answer.added,
        removed=answer.removed,
        changed=answer.changed,
        unchanged=answer.unchanged,
        keys=tuple(dict.fromkeys(changes)),
    )
