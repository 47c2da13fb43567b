"""The environment variables by which a job knows itself and its allocation."""

from xce.model.attempts import HostSlice
from xce.model.job_ids import array_of, format_job_id, index_of, is_element
from xce.model.site import CheckpointMethod
from xce.model.worker_messages import StartAttempt

HOSTS_CHARACTERS = 64 * 1024  # The kernel refuses a variable of twice this.

# Whatever a job submits or launches is told its own values, or none.
NEVER_INHERITED = frozenset(
    b"""
    XCE_JOB_ID XCE_ATTEMPT XCE_ARRAY_ID XCE_ARRAY_INDEX XCE_JOB_NAME XCE_QUEUE XCE_JOB_SET
    XCE_WORKER XCE_CPUS XCE_TASKS XCE_HOSTS XCE_HOSTFILE XCE_TASK_RANK XCE_TASK_COUNT
    XCE_CHECKPOINT_DIR XCE_RESTART XCE_EXIT_CODE XCE_JOB_PID XCE_JOB_PIDS XCE_MARKER
    CUDA_VISIBLE_DEVICES
    """.split()
)

VOLUME_PREFIX = b"XCE_VOLUME_"  # These are never inherited either.

# What CUDA calls each GPU that a worker offers. None on a host that has no GPU at all.
Devices = tuple[str, ...] | None


def job_variables(
    order: StartAttempt, hosts: tuple[HostSlice, ...], here: HostSlice, devices: Devices
) -> dict[bytes, bytes]:
    """All but those that name files, or the job's id, which the keeper adds."""
    spec = order.spec
    host_list = ",".join(f"{host.worker}:{host.tasks}" for host in hosts)
    found = {
        "XCE_JOB_NAME": spec.name.replace("\0", ""),
        "XCE_QUEUE": spec.queue,
        "XCE_JOB_SET": spec.job_set.replace("\0", ""),
        "XCE_WORKER": here.worker,
        "XCE_CPUS": f"{spec.millicpus / 1000:.3f}".rstrip("0").rstrip("."),
        "XCE_TASKS": str(sum(host.tasks for host in hosts)),
        "XCE_HOSTS": host_list if len(host_list) <= HOSTS_CHARACTERS else "",
        "XCE_RESTART": "1" if order.restart else "",
    }
    found = {name: value for name, value in found.items() if value}
    if is_element(order.job_id):
        found["XCE_ARRAY_ID"] = str(array_of(order.job_id))
        found["XCE_ARRAY_INDEX"] = str(index_of(order.job_id))
    if order.task:
        found["XCE_TASK_RANK"], found["XCE_TASK_COUNT"] = str(order.rank), str(order.size)
    if devices is not None:
        found["CUDA_VISIBLE_DEVICES"] = ",".join(
            devices[position] for position in here.gpus if 0 <= position < len(devices)
        )
    return {name.encode(): value.encode(errors="replace") for name, value in found.items()}


def host_file(hosts: tuple[HostSlice, ...]) -> bytes:
    return "".join(f"{host.worker} slots={host.tasks}\n" for host in hosts).encode()


def checkpoint_directory(method: CheckpointMethod, job_id: int) -> bytes:
    """Relative to the job's directory, unless the method's is absolute."""
    return f"{(method.directory or '.').rstrip('/')}/{format_job_id(job_id)}".encode()
