"""The most bytes that a row or a start takes in a frame, known without encoding the frame.

MessagePack measures a row's text quickly. It counts twice, since the base protocol repeats some.
Each item of a list then adds its struct, its pointers and the padding of its text.
"""

import msgspec

from xce.model.cron import CronView
from xce.model.jobs import JobSpec
from xce.model.leases import Lease
from xce.model.service_messages import ServiceView
from xce.model.views import JobView, WorkerView
from xce.model.worker_messages import StartAttempt

_pack = msgspec.msgpack.Encoder().encode

_JOB = 3072  # With its command line for display.
_WORKER = 272
_START = 4096  # This also stands for the time to encode it.
_ARGUMENT = 24
_RANGE = 16
_ITEM = 56  # A label, an amount, an event or a pool.
_ATTEMPT = 176
_HOST = 80
_PLACED_HOST = 272  # The base protocol's allocation, which only the latest attempt has.
_NUMBER = 8
_VALUE = 144  # A reading or a resource, in both its forms.


def job_bytes(job: JobView) -> int:
    size = _JOB + 2 * len(_pack(job)) + _list_bytes(job.spec) + _ITEM * len(job.events)
    for attempt in job.attempts:
        size += _ATTEMPT + _NUMBER * len(attempt.usage.pids)
        for host in attempt.hosts:
            size += _HOST + _NUMBER * (len(host.gpus) + len(host.ports))
    if job.attempts:
        size += _PLACED_HOST * len(job.attempts[-1].hosts)
    return size


def worker_bytes(worker: WorkerView) -> int:
    facts = worker.facts
    items = sum(map(len, (facts.labels, facts.taints, facts.resources, worker.pools)))
    items += len(worker.maintenance.inverse_offers) if worker.maintenance else 0
    values = sum(map(len, (worker.resources, worker.values, worker.load, worker.problems)))
    return _WORKER + 2 * len(_pack(worker)) + _ITEM * items + _VALUE * values


def service_bytes(service: ServiceView) -> int:
    items = len(service.rules.metadata) + len(service.rules.links)
    items += sum(3 + len(each.ports) + len(each.links) for each in service.instances)
    only = len(service.update.settings.only) if service.update else 0
    return _JOB + len(_pack(service)) + _list_bytes(service.job) + _ITEM * items + _NUMBER * only


def cron_bytes(entry: CronView) -> int:
    return _JOB + len(_pack(entry)) + _list_bytes(entry.definition.job) + _HOST * len(entry.runs)


def start_bytes(start: StartAttempt) -> int:
    """A start has no base form, so its text counts once."""
    hosts = sum(_HOST + _NUMBER * len(host.gpus) for host in start.hosts)
    return _START + len(_pack(start)) + _list_bytes(start.spec) + hosts


def lease_bytes(lease: Lease) -> int:
    return _START + len(_pack(lease)) + _list_bytes(lease.spec)


def _list_bytes(spec: JobSpec) -> int:
    items = len(spec.resources) + len(spec.tolerations) + len(spec.labels)
    items += len(spec.ports) + 2 * len(spec.fetch)
    items += sum(1 + len(each.values) for each in spec.constraints)
    items += len(spec.health.command) if spec.health else 0
    items += len(spec.container.volumes) + len(spec.container.parameters) if spec.container else 0
    items += len(spec.remote.annotations) + len(spec.remote.expose) if spec.remote else 0
    return _ARGUMENT * len(spec.arguments) + _ITEM * items + _RANGE * len(spec.array)
