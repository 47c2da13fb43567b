"""The most bytes that a row takes in a frame, so that a page can end before it outgrows one.

MessagePack measures a row's text quickly. It counts twice, since the base protocol repeats some.
Each item of a list then adds its struct, its pointers and the padding of its text.
"""

import msgspec

from xce.model.views import JobView, WorkerView

_pack = msgspec.msgpack.Encoder().encode

_JOB = 3072  # With its command line for display.
_WORKER = 256
_ARGUMENT = 24
_RANGE = 16
_ITEM = 56  # A label, an amount, an event or a pool.
_ATTEMPT = 176
_HOST = 72
_PLACED_HOST = 272  # The base protocol's allocation, which only the latest attempt has.
_NUMBER = 8
_VALUE = 144  # A reading or a resource, in both its forms.


def job_bytes(job: JobView) -> int:
    spec = job.spec
    lists = (spec.resources, spec.tolerations, spec.labels, job.events)
    size = _JOB + 2 * len(_pack(job)) + _ARGUMENT * len(spec.arguments)
    size += _ITEM * sum(map(len, lists)) + _RANGE * len(spec.array)
    for attempt in job.attempts:
        size += _ATTEMPT + _NUMBER * len(attempt.usage.pids)
        for host in attempt.hosts:
            size += _HOST + _NUMBER * len(host.gpus)
    if job.attempts:
        size += _PLACED_HOST * len(job.attempts[-1].hosts)
    return size


def worker_bytes(worker: WorkerView) -> int:
    facts = worker.facts
    items = sum(map(len, (facts.labels, facts.taints, facts.resources, worker.pools)))
    values = sum(map(len, (worker.resources, worker.values, worker.load, worker.problems)))
    return _WORKER + 2 * len(_pack(worker)) + _ITEM * items + _VALUE * values
