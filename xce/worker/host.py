"""What a worker tells the cluster about its host."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from xce.model import limits
from xce.model.errors import XceError
from xce.model.record import Record
from xce.model.text import counted
from xce.model.values import Amount, Label
from xce.model.workers import HostFacts
from xce.worker.accounts import own_account
from xce.worker.core.variables import Devices
from xce.worker.network import DEFAULT_PORTS, default_address

NVIDIA_GPUS = "/proc/driver/nvidia/gpus"
NVIDIA_SMI_SECONDS = 20.0


class Offer(Record):
    """What the worker's command line says. Whatever is `None` is measured."""

    cpus: int | None = None
    memory_bytes: int | None = None
    gpus: int | None = None
    labels: tuple[Label, ...] = ()
    taints: tuple[Label, ...] = ()
    resources: tuple[Amount, ...] = ()
    address: str | None = None
    ports: range = DEFAULT_PORTS


def host_facts(
    offer: Offer, devices: Devices, data_dir: Path, controllers: tuple[str, ...]
) -> HostFacts:
    system = os.uname()
    return HostFacts(
        offer.cpus or len(os.sched_getaffinity(0)),
        offer.memory_bytes or os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        f"{system.sysname.lower()}-{system.machine}",
        _model(),
        gpus=len(devices or ()),
        swap_bytes=psutil.swap_memory().total,
        temporary_bytes=psutil.disk_usage(str(data_dir)).total,  # Jobs' TMPDIRs are in it.
        labels=offer.labels,
        taints=offer.taints,
        resources=offer.resources,
        user=own_account().name if os.getuid() else "",
        address=offer.address or default_address(controllers),
        first_port=offer.ports.start,
        port_count=len(offer.ports),
    )


def offered_devices(wanted: int | None) -> Devices:
    """The first `wanted` GPUs, or all, of those that the worker's own environment leaves it."""
    present = _count_gpus()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if not present and not wanted:
        return None
    if listed is None:
        return tuple(map(str, range(min(present if wanted is None else wanted, limits.GPUS))))
    visible: list[str] = []
    for name in map(str.strip, listed.split(",")):
        is_index = name.isdecimal() and len(name) < 10 and (not present or int(name) < present)
        if name in visible or not (is_index or name.startswith(("GPU-", "MIG-"))):
            break  # As CUDA does, which is why `-1` hides them all.
        visible.append(name)
    if wanted and wanted > len(visible):
        raise XceError(
            f"--gpus is {wanted}, but CUDA_VISIBLE_DEVICES leaves this worker "
            f"{counted(len(visible), 'GPU')}. Offer fewer, or change that variable."
        )
    return tuple(visible[: limits.GPUS if wanted is None else wanted])


def _count_gpus() -> int:
    # First, since in a container the driver's directory may list GPUs that are out of reach.
    with suppress(OSError, subprocess.SubprocessError):
        listing = subprocess.run(
            ["nvidia-smi", "--list-gpus"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=NVIDIA_SMI_SECONDS,
            check=True,
        )
        return sum(line.startswith(b"GPU ") for line in listing.stdout.splitlines())
    with suppress(OSError):
        return len(os.listdir(NVIDIA_GPUS))
    return 0


def _model() -> str:
    with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        for line in file:
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())[: limits.NAME_CHARACTERS]
    return ""
