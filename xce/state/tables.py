"""The whole replicated state."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from xce.model.attempts import Task
from xce.model.backups import Lineage, Staging
from xce.model.commands import WorkerId
from xce.model.config import Config, Settings
from xce.model.cron import CronEntry
from xce.model.job_ids import array_of, element_id, is_element
from xce.model.jobs import Job
from xce.model.services import Service
from xce.model.sessions import Session, SessionKind
from xce.model.site import Queue, QueueSwitch
from xce.model.workers import InverseOffer, Worker, WorkerState
from xce.state.arrays import moved, with_progress
from xce.state.audit_table import AuditTable
from xce.state.blobs import Blobs
from xce.state.clients import Clients
from xce.state.indexes import include
from xce.state.job_table import JobTable
from xce.state.ledger import Ledger
from xce.state.lending.tables import Lending
from xce.state.named_table import NamedTable
from xce.state.service_table import ServiceTable
from xce.state.shapes import Shape
from xce.state.site import Site
from xce.state.task_table import TaskTable
from xce.state.token_table import TokenTable

FIRST_VERSION = 1
_CURSOR_STEPS = 100


@dataclass
class Staged:
    """A backup that is being prepared for a restore."""

    staging: Staging
    tables: "State"


def _standing(worker: Worker) -> tuple[object, ...]:
    return worker.state, worker.gate, worker.gate_reason, worker.maintenance


def _inverse_offers(worker: Worker) -> tuple[InverseOffer, ...]:
    return worker.maintenance.inverse_offers if worker.maintenance else ()


class State:
    """Records are immutable and replaced whole, so a shallow copy of each table is a snapshot."""

    def __init__(self) -> None:
        self.lsn = 0
        self.now_ms = 0  # The latest time that an entry has carried. It never goes back.
        self.version = FIRST_VERSION
        self.jobs = JobTable()
        self.tasks = TaskTable()
        self.blobs = Blobs()
        self.workers: dict[str, Worker] = {}
        self.in_maintenance: set[str] = set()  # Workers that have one, begun or not.
        self.nodes_of: dict[int, set[str]] = {}  # By executor's session, those that are available.
        self.lending = Lending()
        self.services = ServiceTable()
        self.cron: NamedTable[CronEntry] = NamedTable("cron entry", "xce cron list")
        self.switches: dict[str, QueueSwitch] = {}
        self.config = Config(0, "", "", Settings())
        self.site = Site(self.config.settings)
        self.ledger = Ledger(self.site)
        self.clients = Clients()
        self.tokens = TokenTable()
        self.audit = AuditTable()
        self.lineage = Lineage()
        self.staged: Staged | None = None
        self.clear_changes()

    def clear_changes(self) -> None:
        """These hold what the latest entry changed, for others to act on. Not stored."""
        self.changed_jobs: list[Job] = []
        self.changed_tasks: list[Task] = []
        self.changed_workers: list[Worker] = []  # Those that joined or became unavailable.
        self.changed_gates: list[Worker] = []
        # Whose state, gate, its reason or maintenance changed, or who went.
        self.touched_workers: list[str] = []
        self.changed_services: list[int] = []
        self.changed_cron: list[str] = []
        self.removed_jobs: list[Job] = []
        self.first_started: list[Job] = []
        self.has_switched_queue = False
        self.preempted: list[tuple[Job, str]] = []
        self.called_off: list[tuple[str, tuple[InverseOffer, ...]]] = []  # By host.
        self.ledger.moved.clear()
        self.lending.mail.changed.clear()
        self.lending.sessions.changed.clear()

    def set_config(self, config: Config) -> None:
        self.config, self.site = config, Site(config.settings)
        for worker in self.workers.values():
            self.site.set_host(worker.name, worker.facts, worker.lender)
        self.ledger.set_site(self.site, self.now_ms)

    def is_open(self, queue: Queue) -> bool:
        switch = self.switches.get(queue.name)
        return queue.open if switch is None or switch.open is None else switch.open

    def is_active(self, queue: Queue) -> bool:
        switch = self.switches.get(queue.name)
        return queue.active if switch is None or switch.active is None else switch.active

    def scheduler_of(self, queue: Queue) -> Session | None:
        """The external one, while it has the queue."""
        if not queue.scheduler:
            return None
        return self.lending.sessions.for_site(SessionKind.SCHEDULER, queue.scheduler)

    def load_job(self, job: Job) -> None:
        """Take a new row as it is. An element's array has already counted it."""
        self.hold_blobs(job)
        self.jobs.put(job)

    def hold_blobs(self, job: Job) -> None:
        self.blobs.hold(job.script, job.user)
        self.blobs.hold(job.environment, job.user)

    def put_job(self, job: Job) -> None:
        if (previous := self.jobs.put(job)) is None:
            self.hold_blobs(job)
        self.changed_jobs.append(job)
        if is_element(job.id) and (previous is None or previous.state is not job.state):
            self._count_element(previous, job)

    def load_plain_jobs(self, jobs: Sequence[Job], shapes: Sequence[Shape]) -> None:
        self.jobs.add_plain(jobs, shapes)
        holds = Counter([(job.user, job.script, job.environment) for job in jobs])
        for (user, script, environment), count in holds.items():
            self.blobs.hold(script, user, count)
            self.blobs.hold(environment, user, count)

    def remove_job(self, job: Job) -> None:
        self.jobs.remove(job)
        self.removed_jobs.append(job)
        self.blobs.release(job.script, job.user)
        self.blobs.release(job.environment, job.user)

    def put_task(self, task: Task) -> None:
        user = self.jobs.rows[task.job_id].user
        self.blobs.hold(task.environment, user)
        if previous := self.tasks.of(task.job_id).get(task.number):
            self.blobs.release(previous.environment, user)
        self.tasks.put(task)
        self.changed_tasks.append(task)

    def remove_tasks(self, job_id: int) -> None:
        for task in self.tasks.remove(job_id):
            self.blobs.release(task.environment, self.jobs.rows[job_id].user)

    def put_service(self, service: Service) -> None:
        self.services.put(replace(service, revision=self.lsn))
        self.changed_services.append(service.id)

    def remove_service(self, service: Service) -> None:
        self.services.remove(service)
        self.changed_services.append(service.id)

    def put_cron(self, name: str, entry: CronEntry | None) -> None:
        if entry is None:
            del self.cron.rows[name]
        else:
            self.cron.rows[name] = entry
        self.changed_cron.append(name)

    def put_worker(self, worker: Worker) -> None:
        previous = self.workers.get(worker.name)
        self.workers[worker.name] = worker
        names = self.in_maintenance
        (names.add if worker.maintenance else names.discard)(worker.name)
        if previous is None or _standing(previous) != _standing(worker):
            self.touched_workers.append(worker.name)
        if previous and previous.lender:
            include(self.nodes_of, previous.lender.session, worker.name, is_in=False)
        if worker.lender and worker.state is WorkerState.OK:
            include(self.nodes_of, worker.lender.session, worker.name, is_in=True)
        if previous and (asked := _inverse_offers(previous)) and not _inverse_offers(worker):
            self.called_off.append((worker.name, asked))
        if previous is None or (previous.facts, previous.lender) != (worker.facts, worker.lender):
            self.site.set_host(worker.name, worker.facts, worker.lender)
            self.ledger.on_host_changed(worker.name)
        if previous and (previous.state, previous.incarnation) == (
            worker.state,
            worker.incarnation,
        ):
            if previous.gate is not worker.gate:
                self.changed_gates.append(worker)
        else:
            self.changed_workers.append(worker)

    def remove_worker(self, worker: Worker) -> None:
        del self.workers[worker.name]
        self.in_maintenance.discard(worker.name)
        self.touched_workers.append(worker.name)
        self.site.remove_host(worker.name)
        self.ledger.on_host_changed(worker.name)
        for queue in self.site.queues:
            self.jobs.last_start_ms.pop((queue, worker.name), None)

    def find_worker(self, worker_id: WorkerId) -> Worker | None:
        worker = self.workers.get(worker_id.name)
        return worker if worker and worker.incarnation == worker_id.incarnation else None

    def _count_element(self, previous: Job | None, job: Job) -> None:
        rows = self.jobs.rows
        array = rows[array_of(job.id)]
        progress = array.array
        assert progress
        counts = moved(progress.counts, previous.state if previous else progress.rest, job.state)
        cursor, indexes = progress.cursor, self.jobs.indexes(array.id)
        end = min(progress.size, cursor + _CURSOR_STEPS)
        while cursor < end and element_id(array.id, indexes[cursor]) in rows:
            cursor += 1
        rest_count = progress.rest_count - (previous is None)
        progress = replace(progress, counts=counts, rest_count=rest_count, cursor=cursor)
        self.put_job(with_progress(array, progress, self.now_ms))
