"""Choosing a local cluster's ports.

All are below the usual ephemeral range, where an outgoing connection could take one at any time,
and apart from those that `xce worker` offers by default.
"""

import random
import socket
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from xce.model.errors import XceError

DAEMON_PORTS = range(10_000, 20_000)
PORTS_PER_WORKER = 100
FIRST_JOB_PORTS = range(25_000, 32_700, PORTS_PER_WORKER)
_TRIES = 200


def free_ports(count: int) -> list[int]:
    """For controllers and the API."""
    ports = list(islice(filter(is_free, random.SystemRandom().sample(DAEMON_PORTS, _TRIES)), count))
    if len(ports) < count:
        raise XceError(
            "No port on 127.0.0.1 can be bound. Check that the loopback interface is up."
        )
    return ports


def ports_for_jobs(own: Collection[str]) -> Iterator[str]:
    """Ranges as `--ports` takes them, other than the cluster's `own`.

    Those that another cluster's worker offers, or in which a program listens, come last.
    """
    offered, later = _offered_here(), []
    for first in random.SystemRandom().sample(FIRST_JOB_PORTS, len(FIRST_JOB_PORTS)):
        ports = range(first, first + PORTS_PER_WORKER)
        if (text := f"{ports[0]}-{ports[-1]}") in own:
            continue
        if text not in offered and all(map(is_free, ports)):
            yield text
        else:
            later.append(text)
    yield from later


def is_free(port: int | None) -> bool:
    with socket.socket() as probe, suppress(OSError):
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # As the daemons bind.
        probe.bind(("127.0.0.1", port or 0))
        return bool(port)
    return False


def _offered_here() -> set[str]:
    found: set[str] = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_text("latin-1").split("\0")
            found.update(value for option, value in pairwise(words) if option == "--ports")
    return found
