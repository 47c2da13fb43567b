"""One Prometheus scrape of the whole cluster. Workers listen on no port, so it covers them too."""

import asyncio
import time
from collections.abc import Iterator
from itertools import chain

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from xce.api.metric_controllers import controller_families, job_family
from xce.api.metric_families import single
from xce.api.metric_lending import read_lending
from xce.api.metric_site import Site, site_families
from xce.client.asynchronous import AsyncClient
from xce.client.base import monotonic_ms
from xce.client.cluster_results import ClusterStatus
from xce.client.core.survey import Sighting
from xce.client.health import summarise
from xce.client.operations.services import service_views
from xce.client.operations.site import worker_views
from xce.client.operations.steps import Operation, ask
from xce.model.errors import NoPrimary
from xce.model.messages import ListQueues, QueueList
from xce.model.site_messages import Sharing, ShowSharing

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_PATIENCE_SECONDS = 0.8  # Between checks that a slow primary is still there.
_SITE_SECONDS = 7  # With the survey and the text, within Prometheus's default timeout of 10 s.


async def scrape(client: AsyncClient) -> bytes:
    """Every metric, in the text format. Without a primary, only what the controllers say."""
    sightings = await client._vitals()
    status = summarise(sightings, time.time_ns() // 1_000_000 - monotonic_ms())
    site = await _read_site_while_led(client) if status.primary else None
    # Thousands of workers make megabytes of text, and other requests must not wait for that.
    return await asyncio.to_thread(render, sightings, status, site)


def render(sightings: list[Sighting], status: ClusterStatus, site: Site | None) -> bytes:
    complete = single(
        "xce_scrape_complete",
        "1 if the primary told of the workers, queues, resources, limits and services.",
        site is not None,
    )
    queues = [queue.name for queue in site.queues] if site else []
    families = chain(
        [complete],
        controller_families(sightings, status),
        [job_family(sightings, queues)],
        site_families(site) if site else [],
    )
    return generate_latest(_Families(families))


class _Families(Collector):
    """Each family is made as it is written, so only one is in memory at a time."""

    def __init__(self, families: Iterator[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        return (family for family in self._families if family.samples)


def _read_site() -> Operation[Site]:
    queues = yield from ask(ListQueues(), QueueList)
    sharing = yield from ask(ShowSharing(), Sharing)
    workers = yield from worker_views()
    services = yield from service_views()
    lending = yield from read_lending(workers, services)
    return Site(tuple(workers), queues.queues, sharing, tuple(services), lending)


async def _read_site_while_led(client: AsyncClient) -> Site | None:
    """A busy primary is waited for, and one that has gone since the survey is not."""
    reading: asyncio.Task[Site] = asyncio.create_task(client._run(_read_site()))
    try:
        async with asyncio.timeout(_SITE_SECONDS):
            while not reading.done():
                await asyncio.wait([reading], timeout=_PATIENCE_SECONDS)
                if not (reading.done() or (await client.status()).primary):
                    return None
        return reading.result()
    except (NoPrimary, TimeoutError):
        return None
    finally:
        reading.cancel()
        await asyncio.gather(reading, return_exceptions=True)
