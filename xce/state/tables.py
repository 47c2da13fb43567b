"""The whole replicated state."""

from dataclasses import dataclass

from xce.model.backups import Lineage, Staging
from xce.model.claims import CPU, MEMORY
from xce.model.commands import WorkerId
from xce.model.config import Config, Settings
from xce.model.jobs import Job
from xce.model.site import Queue
from xce.model.workers import Worker
from xce.state.blobs import Blobs
from xce.state.clients import Clients
from xce.state.job_table import JobTable
from xce.state.ledger import Ledger

FIRST_VERSION = 1


@dataclass
class Staged:
    """A backup that is being prepared for a restore."""

    staging: Staging
    tables: "State"


class State:
    """Records are immutable and replaced whole, so a shallow copy of each table is a snapshot."""

    def __init__(self) -> None:
        self.lsn = 0
        self.now_ms = 0  # The latest time that an entry has carried. It never goes back.
        self.version = FIRST_VERSION
        self.jobs = JobTable()
        self.blobs = Blobs()
        self.workers: dict[str, Worker] = {}
        self.ledger = Ledger()
        self.clients = Clients()
        self.lineage = Lineage()
        self.staged: Staged | None = None
        self.set_config(Config(0, "", "", Settings()))
        # What the latest entry changed, for the primary to act on. Not stored.
        self.changed_jobs: list[Job] = []
        self.changed_workers: list[Worker] = []

    def set_config(self, config: Config) -> None:
        self.config = config
        self.queues: dict[str, Queue] = {queue.name: queue for queue in config.settings.queues}
        self.default_queue = next(queue.name for queue in self.queues.values() if queue.default)

    def add_job(self, job: Job) -> None:
        self.blobs.hold(job.script)
        self.blobs.hold(job.environment)
        self.put_job(job)

    def put_job(self, job: Job) -> None:
        self.jobs.put(job)
        self.changed_jobs.append(job)

    def remove_job(self, job: Job) -> None:
        self.jobs.remove(job)
        self.blobs.release(job.script)
        self.blobs.release(job.environment)

    def put_worker(self, worker: Worker) -> None:
        self.workers[worker.name] = worker
        facts = worker.facts
        self.ledger.set_capacity(worker.name, {CPU: facts.cpus * 1000, MEMORY: facts.memory_bytes})
        self.changed_workers.append(worker)

    def remove_worker(self, worker: Worker) -> None:
        del self.workers[worker.name]
        self.ledger.remove_pool(worker.name)

    def find_worker(self, worker_id: WorkerId) -> Worker | None:
        worker = self.workers.get(worker_id.name)
        return worker if worker and worker.incarnation == worker_id.incarnation else None
