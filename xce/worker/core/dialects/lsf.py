"""The `LSB_*` variables that depend on the job's id or its hosts. `bsub` sets the others."""

from xce.model.attempts import HostSlice
from xce.model.dialect_names import slots_per_task
from xce.model.job_ids import array_of, index_of, is_element
from xce.model.jobs import JobSpec
from xce.model.worker_messages import StartAttempt

_SLOTS_NAMED = 32_768  # More would be too long, whatever their names.


def slots(spec: JobSpec, hosts: tuple[HostSlice, ...]) -> dict[str, int]:
    labels = {label.name: label.value for label in spec.labels}
    return {
        host.worker: host.tasks * slots_per_task(spec.millicpus / 1000, labels) for host in hosts
    }


def variables(order: StartAttempt, hosts: tuple[HostSlice, ...], here: HostSlice) -> dict[str, str]:
    spec, number = order.spec, str(array_of(order.job_id))
    suffix = f"[{index_of(order.job_id)}]" if is_element(order.job_id) else ""
    by_host = slots(spec, hosts)
    total = sum(by_host.values())
    each_slot = (name for name, count in by_host.items() for _ in range(count))
    return {
        "LSB_JOBID": number,
        "LSB_BATCH_JID": number + suffix,
        "LSB_JOBINDEX": str(max(0, index_of(order.job_id))),
        "LSB_JOBNAME": spec.name + suffix,
        "LSB_QUEUE": spec.queue,
        "LSB_PROJECT_NAME": spec.project or "default",
        "LSB_HOSTS": " ".join(each_slot) if total <= _SLOTS_NAMED else "",
        "LSB_MCPU_HOSTS": " ".join(f"{name} {count}" for name, count in by_host.items()),
        "LSB_DJOB_NUMPROC": str(total),
        "LSB_MAX_NUM_PROCESSORS": str(total),
        "LSB_SUB_HOST": spec.origin,
        "LSB_SUB_USER": order.user,
        "LSB_RESTART": "Y" if order.restart else "",
        "LS_EXECCWD": spec.directory.decode(errors="surrogateescape"),
        "LSF_PM_TASKID": str(order.rank + 1) if order.task else "",
    }
