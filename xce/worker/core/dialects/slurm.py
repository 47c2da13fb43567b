"""The `SLURM_*` variables that depend on a job's id or hosts, and the codes in its file names."""

import re
from contextlib import suppress

from xce.model import hostlists, slurm_file_names, slurm_layout
from xce.model.attempts import HostSlice
from xce.model.errors import InvalidInput
from xce.model.job_ids import array_of, index_of, is_element
from xce.model.worker_messages import StartAttempt

_SYNONYMS = {
    "SLURM_JOBID": "SLURM_JOB_ID",
    "SLURM_NODELIST": "SLURM_JOB_NODELIST",
    "SLURM_NNODES": "SLURM_JOB_NUM_NODES",
    "SLURM_NPROCS": "SLURM_NTASKS",
    "SLURM_STEPID": "SLURM_STEP_ID",
}


def variables(order: StartAttempt, hosts: tuple[HostSlice, ...], here: HostSlice) -> dict[str, str]:
    spec, names, slots = order.spec, [each.worker for each in hosts], [each.tasks for each in hosts]
    labels = {label.name: label.value for label in spec.labels}
    cpus = slurm_layout.cpus_by_host(spec.millicpus, slots)
    tasks = room = slurm_layout.tasks_by_host(labels, slots)
    is_counted = slurm_layout.TASKS in labels or slurm_layout.TASKS_PER_NODE in labels
    if not is_counted and (task_cpus := slurm_layout.number_in(labels, slurm_layout.CPUS_PER_TASK)):
        room = [max(1, each // task_cpus) for each in cpus]  # So mpirun fills an exclusive node.
    found: dict[str, object] = {
        "SLURM_JOB_ID": order.job_id,
        "SLURM_JOB_NAME": spec.name,
        "SLURM_JOB_USER": order.user,
        "SLURM_JOB_ACCOUNT": spec.project,
        "SLURM_JOB_PARTITION": spec.queue,
        "SLURM_JOB_NODELIST": hostlists.compress(names),
        "SLURM_JOB_NUM_NODES": len(hosts),
        "SLURM_JOB_CPUS_PER_NODE": slurm_layout.format_counts(cpus),
        "SLURM_TASKS_PER_NODE": slurm_layout.format_counts(room),
        "SLURM_CPUS_ON_NODE": slurm_layout.cpus_by_host(spec.millicpus, [here.tasks])[0],
        "SLURM_GPUS_ON_NODE": len(here.gpus) or "",
        "SLURM_JOB_GPUS": ",".join(map(str, here.gpus)),
        "SLURM_RESTART_COUNT": order.number - 1 or "",
        "SLURM_SUBMIT_HOST": spec.origin,
        "SLURMD_NODENAME": here.worker,
        **dict.fromkeys(("SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"), 0),
    }
    if is_element(order.job_id):
        found["SLURM_ARRAY_JOB_ID"] = array_of(order.job_id)
        found["SLURM_ARRAY_TASK_ID"] = index_of(order.job_id)
    if slurm_layout.TASKS_PER_NODE in labels:  # With a range of nodes, only now is it known.
        found["SLURM_NTASKS"] = sum(tasks)
    found |= {synonym: found[name] for synonym, name in _SYNONYMS.items() if name in found}
    if order.task:
        found |= _step_variables(order, here.worker, dict(zip(names, tasks, strict=True)))
    return {name: str(value) for name, value in found.items()}


def _step_variables(order: StartAttempt, worker: str, job: dict[str, int]) -> dict[str, object]:
    """A task of `xce launch` has no step, and is taken to be in one like the job."""
    step = _step_of(order.spec.environment)
    counts = step if worker in step else job
    place = list(counts).index(worker) if worker in counts else 0
    first = sum(list(counts.values())[:place])
    ranks = range(first, min(first + counts.get(worker, 0), order.size))
    found: dict[str, object] = {
        "SLURM_PROCID": order.rank,
        "SLURM_LOCALID": max(0, order.rank - first),
        "SLURM_NODEID": place,
        "SLURM_GTIDS": ",".join(map(str, ranks)),
        "SLURM_NTASKS": order.size,
        "SLURM_STEP_ID": order.task - order.rank - 1,  # How many tasks came before its own.
    }
    return found | {
        **{synonym: found[name] for synonym, name in _SYNONYMS.items() if name in found},
        "SLURM_NNODES": len(counts),
        "SLURM_TASKS_PER_NODE": slurm_layout.format_counts(counts.values()),
    }


def _step_of(environment: bytes) -> dict[str, int]:
    """How many tasks `srun` says that it has put on each host."""
    entries = re.findall(rb"\0SLURM_STEP_(NODELIST|TASKS_PER_NODE)=([^\0]*)", b"\0" + environment)
    said = {name: value.decode(errors="replace") for name, value in entries}
    with suppress(InvalidInput):
        names = hostlists.expand(said.get(b"NODELIST", ""))
        counts = slurm_layout.parse_counts(said.get(b"TASKS_PER_NODE", ""))
        return dict(zip(names, counts, strict=False))
    return {}


def path(pattern: bytes, order: StartAttempt, worker: str) -> bytes:
    codes = slurm_file_names.job_codes(order.job_id, order.spec.name, order.user, worker)
    name = slurm_file_names.expand(pattern.decode(errors="surrogateescape"), codes)
    return name.replace("%", "%%").encode(errors="surrogateescape")
