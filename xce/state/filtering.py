"""Which jobs a filter picks."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from xce.model.jobs import Job, JobFilter, JobState
from xce.model.views import JobView

EVERY_USER = "*"


def matcher(wanted: JobFilter) -> Callable[[Job | JobView], bool]:
    states = frozenset(wanted.states or JobState)

    def matches(job: Job | JobView) -> bool:
        spec = job.spec
        return (
            job.state in states
            and wanted.user in ("", EVERY_USER, job.user)
            and wanted.queue in ("", spec.queue)
            and wanted.project in ("", spec.project)
            and wanted.job_set in ("", spec.job_set)
            and (not wanted.name or fnmatchcase(spec.name, wanted.name))
            and (not wanted.worker or is_on_worker(job))
            and (not wanted.labels or has_labels(job))
        )

    def is_on_worker(job: Job | JobView) -> bool:
        return any(
            host.worker == wanted.worker for each in job.attempts[-1:] for host in each.hosts
        )

    def has_labels(job: Job | JobView) -> bool:
        return all(
            any(
                label.name == own.name and label.value in ("", own.value) for own in job.spec.labels
            )
            for label in wanted.labels
        )

    return matches
