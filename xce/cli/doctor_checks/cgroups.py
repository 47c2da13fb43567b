"""What would hold jobs to their limits on this host, and what does on each worker."""

import asyncio
import os
from collections.abc import Iterator

from xce.cli.doctor_checks.findings import Finding, ok, skipped, some_of, warning
from xce.client.asynchronous import AsyncClient
from xce.client.site_results import Worker
from xce.model.errors import XceError
from xce.model.text import counted
from xce.net.settings import ConnectionSettings
from xce.worker.keeper import hierarchies

SYSTEMD_RUNS = "/run/systemd/system"  # As sd_booted(3) tells.
_DELEGATE = (
    "Run the worker as root by the unit that `xce init` wrote, or give it a writable cgroup of its "
    "own. That takes effect once it has been restarted with no jobs."
)


class _Reader(AsyncClient):
    def _remember_members(self) -> None:
        """The doctor writes nothing."""


def check_host(proc: str = "/proc/self") -> Iterator[Finding]:
    subject = "this host"
    if hierarchies.are_turned_off():
        message = "XCE_CGROUPS is off, so a worker would limit jobs by polling."
        yield warning(subject, message, "Unset it in the worker's environment.")
        return
    here = hierarchies.describe(hierarchies.within_reach(proc))
    in_kernel = hierarchies.in_kernel(proc)
    if _is_whole(here):
        yield ok(subject, f"A worker started like this command would limit jobs by {here}.")
    elif missing := [each for each in hierarchies.CONTROLLERS if each not in in_kernel]:
        fix = "To run jobs here, mount cgroups, and boot without `cgroup_disable`."
        yield warning(subject, f"No cgroup controller is there for {', '.join(missing)}.", fix)
    elif os.path.isdir(SYSTEMD_RUNS):
        yield ok(subject, f"Under its unit a worker gets cgroups, and from here it gets {here}.")
    else:
        message = f"A worker started like this command would limit jobs by {here}."
        yield warning(subject, message, _DELEGATE)


def check_workers(person: ConnectionSettings | None, timeout_ms: int) -> Iterator[Finding]:
    if person is None:
        yield skipped("workers", "Listing them takes a controller that accepts a user's token.")
        return
    try:
        workers = asyncio.run(_list_workers(person, timeout_ms))
    except XceError as error:
        yield skipped("workers", f"They could not be listed: {error}")
        return
    names: dict[str, list[str]] = {}
    for worker in workers:
        if worker.state != "unavailable" and worker.enforcement:
            names.setdefault(worker.enforcement, []).append(worker.name)
    if not names:
        yield skipped("workers", "None is available.")
    for enforcement, group in sorted(names.items()):
        message = f"Jobs are limited by {enforcement} on {some_of(group)}."
        if _is_whole(enforcement):
            yield ok(counted(len(group), "worker"), message)
        else:
            message += " A job can pass some of its limits there."
            yield warning(counted(len(group), "worker"), message, _DELEGATE)


async def _list_workers(person: ConnectionSettings, timeout_ms: int) -> list[Worker]:
    async with _Reader._from_settings(person, timeout_ms) as client:
        return await client.workers(stale=True)


def _is_whole(enforcement: str) -> bool:
    return enforcement in ("cgroup v1", "cgroup v2")
