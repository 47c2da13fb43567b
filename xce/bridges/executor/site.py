"""The executor's work at the site.

Each job runs inside a reservation of the executor's session there. So the site itself ends the
jobs of an executor that has died or been cut off.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from signal import SIGKILL

from xce.bridges.executor import translation
from xce.bridges.executor.books import Books, Holding, Order
from xce.bridges.executor.nodes import is_lent, node_of, site_label
from xce.bridges.executor.translation import EXECUTOR_LABEL, Charter, returned
from xce.bridges.presence import Presence
from xce.client.base import monotonic_ms
from xce.client.lease_results import format_lease
from xce.client.operations.jobs import batches, fetch_all, scan
from xce.client.operations.site import worker_views
from xce.model.errors import InvalidInput, NoPrimary, Refused, Status
from xce.model.job_ids import format_job_id
from xce.model.jobs import PLACED_STATES, JobAction, JobFilter
from xce.model.leases import DescribeSite, Lease, Node
from xce.model.messages import (
    ControlJobs,
    Controlled,
    ListJobs,
    ListQueues,
    QueueList,
    Submit,
    Submitted,
)
from xce.model.reservations import (
    ListReservations,
    Released,
    ReleaseReservations,
    ReservationPage,
    Reserved,
)
from xce.model.session_checks import check_request
from xce.model.sessions import NO_SESSION
from xce.model.text import quoted
from xce.model.validation import check_spec
from xce.model.values import Label
from xce.model.views import JobView, QueueView

logger = logging.getLogger("xce.executor")

AT_ONCE = 50  # Starts or releases in one turn, so that a stop never waits long.
SURVEY_MS = 1000
SHUT_MS = 10_000  # No new lease is taken for this long after the site has had no room for one.
_ACTIONS = {
    Order.CANCEL: (JobAction.CANCEL, 0),
    Order.KILL: (JobAction.SIGNAL, int(SIGKILL)),
    Order.SUSPEND: (JobAction.SUSPEND, 0),
    Order.RESUME: (JobAction.RESUME, 0),
}
_OF_THE_JOB = (Status.INVALID, Status.FORBIDDEN, Status.NOT_FOUND, Status.CONFLICT)


class Site:
    def __init__(self, presence: Presence, charter: Charter, books: Books) -> None:
        self.nodes: list[Node] = []
        self._presence, self._charter, self._books = presence, charter, books
        self._offered: dict[str, set[str]] = {}  # Each node's resources.
        self._left_out: set[str] = set()
        self._is_open = False
        self._survey_ms = self._sweep_ms = self._shut_until_ms = 0

    @property
    def takes_more(self) -> bool:
        now_ms = monotonic_ms()
        is_current = now_ms < self._survey_ms + self._charter.lease_ms // 4
        return self._is_open and is_current and now_ms >= self._shut_until_ms

    async def find_jobs(self, user: str) -> None:
        mine = JobFilter(user=user, labels=(Label(EXECUTOR_LABEL, self._charter.mark),))
        await self._presence.run(
            scan(ListJobs(filter=mine), lambda view: self._books.adopt(view, monotonic_ms()))
        )

    async def find_queue(self) -> QueueView:
        name, listed = self._charter.site_queue, await self._presence.ask(ListQueues(), QueueList)
        for queue in listed.queues:
            if queue.name == name or (queue.default and not name):
                return queue
        names = ", ".join(each.name for each in listed.queues[:20])
        problem = f"The site has no queue {quoted(name)}. Give --site-queue one of {names}."
        raise Refused(Status.NOT_FOUND, problem)

    async def keep_session(self) -> None:
        if monotonic_ms() < self._books.vouched_until_ms:
            async with self._while_vouched():
                if not self._presence.is_open:
                    await self._presence.open()
                await self._presence.poll()

    async def tend(self) -> bool:
        """Return whether there is news for the home."""
        books = self._books
        books.on_time(monotonic_ms())
        await self._give_orders()
        await self._watch()
        done = books.to_release()[:AT_ONCE]
        await asyncio.gather(*map(self._release, done))
        starts = map(self._start, books.to_start(monotonic_ms())[:AT_ONCE])
        # All must have ended before the next turn starts any of them again.
        for outcome in await asyncio.gather(*starts, return_exceptions=True):
            if outcome:
                raise outcome
        if self._presence.is_open and monotonic_ms() >= self._sweep_ms:
            await self._sweep()
        before = self.nodes
        if done or monotonic_ms() >= self._survey_ms:
            await self.survey()
        return bool(done) or self.nodes != before

    async def survey(self) -> None:
        queue, workers = await self.find_queue(), await self._presence.run(worker_views())
        nodes = (node_of(self._charter, each) for each in workers if is_lent(self._charter, each))
        self.nodes = list(filter(self._is_fit, nodes))
        self._offered = {node.name: {e.name for e in node.allocatable} for node in self.nodes}
        self._is_open, self._survey_ms = queue.open and queue.active, monotonic_ms() + SURVEY_MS
        for holding in self._books.held.values():
            holding.is_counted = bool(holding.reservation) and holding.state in PLACED_STATES

    def _is_fit(self, node: Node) -> bool:
        """One odd worker must not get the whole report refused."""
        try:
            check_request(DescribeSite(NO_SESSION, self._charter.pool, (node,)))
        except InvalidInput as error:
            if node.name not in self._left_out:
                logger.warning("the site's worker %s is left out: %s", node.name, error)
            self._left_out.add(node.name)
            return False
        return True

    @asynccontextmanager
    async def _while_vouched(self) -> AsyncIterator[None]:
        """A call that names the session is a heartbeat, and must not be resent any later."""
        try:
            async with asyncio.timeout((self._books.vouched_until_ms - monotonic_ms()) / 1000):
                yield
        except TimeoutError:
            raise NoPrimary("The site did not answer in time.", True) from None

    async def _give_orders(self) -> None:
        for order, holdings in self._books.orders().items():
            action, signal = _ACTIONS[order]
            for job_ids in batches([each.job_id for each in holdings]):
                try:
                    await self._presence.ask(ControlJobs(action, job_ids, signal), Controlled)
                except Refused as error:  # It has ended meanwhile, as the next look will show.
                    if error.status not in (Status.CONFLICT, Status.NOT_FOUND):
                        raise
            for holding in holdings:
                holding.sent = order

    async def _watch(self) -> None:
        watched = {each.job_id: each for each in self._books.to_watch()}
        for job_ids in batches(sorted(watched)):
            for view in await self._views(job_ids):
                self._books.on_seen(watched.pop(view.id), view, monotonic_ms())
        for job_id, holding in watched.items():
            why = f"the site has forgotten its job {format_job_id(job_id)}"
            holding.end = returned(holding.attempt, why)

    async def _views(self, job_ids: tuple[int, ...]) -> list[JobView]:
        """Of those that the site knows."""
        try:
            return await self._presence.run(fetch_all(ListJobs(job_ids=job_ids)))
        except Refused as error:
            if error.status is not Status.NOT_FOUND:
                raise
        if not (half := len(job_ids) // 2):
            return []
        return await self._views(job_ids[:half]) + await self._views(job_ids[half:])

    async def _start(self, holding: Holding) -> None:
        lease = holding.lease
        assert lease
        try:
            check_spec(translation.job_for(self._charter, lease, 0, set()))
            if not (lease.spec.arguments or lease.spec.script):
                raise InvalidInput("it has only an executor's spec, and XCE needs a command")
            if holding.reservation or await self._reserve(holding, lease):
                await self._submit(holding, lease)
        except InvalidInput as error:
            self._refuse(holding, str(error), (site_label(self._charter),))
        except Refused as error:
            if error.status not in _OF_THE_JOB:
                raise
            avoid: tuple[Label, ...] = (site_label(self._charter),)
            if error.status is Status.CONFLICT and holding.reservation:  # It was rejected.
                avoid = self._books.its_node(holding)
            elif error.status in (Status.CONFLICT, Status.NOT_FOUND):
                avoid, self._shut_until_ms = (), monotonic_ms() + SHUT_MS
            self._refuse(holding, str(error), avoid)

    async def _reserve(self, holding: Holding, lease: Lease) -> bool:
        if not self._presence.is_open:
            return False
        request = translation.reservation_for(self._charter, lease, self._presence.session)
        async with self._while_vouched():
            reserved = await self._presence.ask(request, Reserved)
        if holding.stop:  # The home may have been told already, so it is left to the sweep.
            self._sweep_ms = 0
            return False
        holding.reservation = reserved.id
        return True

    async def _submit(self, holding: Holding, lease: Lease) -> None:
        offered = self._offered.get(lease.node, set())
        spec = translation.job_for(self._charter, lease, holding.reservation, offered)
        submitted = await self._presence.ask(Submit(spec), Submitted)
        holding.job_id = translation.site_job_id(holding.attempt, submitted.job_id)
        holding.waiting_since_ms = monotonic_ms()
        name, job = format_lease(holding.attempt), format_job_id(holding.job_id)
        logger.info(
            "lease %s of %s is job %s at the site, on %s", name, lease.user, job, lease.node
        )

    def _refuse(self, holding: Holding, why: str, avoid: tuple[Label, ...]) -> None:
        holding.end = returned(holding.attempt, f"the site can't run it: {why}", avoid)

    async def _release(self, holding: Holding) -> None:
        await self._give_back(holding.reservation)
        holding.reservation = 0

    async def _give_back(self, reservation: int) -> None:
        try:
            await self._presence.ask(ReleaseReservations(reservation, caches=False), Released)
        except Refused as error:
            if error.status is not Status.NOT_FOUND:
                raise

    async def _sweep(self) -> None:
        """A reservation whose answer was lost, or that a crash left without its job."""
        after = 0
        while True:
            page = await self._presence.ask(ListReservations(after=after), ReservationPage)
            for reservation in (each.reservation for each in page.reservations):
                attempt = translation.attempt_of(self._charter, reservation.key)
                holding = self._books.held.get(attempt) if attempt else None
                is_wanted = holding and (holding.reservation or not holding.stop)
                if reservation.session == self._presence.session.id and not is_wanted:
                    await self._give_back(reservation.id)
            if not (after := page.next):
                break
        self._sweep_ms = monotonic_ms() + self._charter.lease_ms // 2
