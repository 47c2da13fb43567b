"""A worker whose jobs use CPU: some all that they claim, and the others none."""

from tests.simulator.worker import SimulatedWorker
from xce.model.attempts import Usage
from xce.model.worker_messages import LiveUsage


def is_busy(job_id):
    return job_id % 2 == 1


class BusyWorker(SimulatedWorker):
    @staticmethod
    def join(cluster, cpus, **options):
        plain = cluster.new_worker(cpus, **options)
        worker = cluster.workers[plain.name] = BusyWorker(
            cluster.world,
            cluster.network,
            cluster.checker,
            plain.credentials,
            plain.facts,
            plain.addresses,
        )
        return worker

    def _usage_of(self, attempt):
        job = self.keeper.checker.jobs.get(attempt.job_id)
        millicpus = job.spec.millicpus if job and is_busy(job.id) else 0
        return LiveUsage(attempt, Usage(self.world.now * millicpus // 1000, 1, 1, (1000,)))

    def _measure(self, attempts):
        super()._measure(())
        running = (each for each in attempts if each in self.keeper.processes)
        self._carry_out(self.core.on_usage(tuple(map(self._usage_of, running))))
