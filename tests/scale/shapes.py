"""100,000 pending jobs that all differ in shape."""

from tests.scale import backlog
from tests.scale.waiting_jobs import SLOTS

SHORT_OF_MEMORY = (64, SLOTS * 1100)


def run(report, worker=backlog.SHORT_OF_CPUS):
    count = report.scaled(100_000, least=300)

    def memory_of(number):
        return f"{1000 * 2**20 + number * 100 * 2**20 // count}B"

    backlog.measure(report, count, memory_of, worker, has_array=False)


def run_with_free_cpus(report):
    """The same, while 60 CPUs are free on a host whose memory is all claimed."""
    run(report, SHORT_OF_MEMORY)
