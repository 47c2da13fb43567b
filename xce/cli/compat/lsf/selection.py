"""Which jobs a command's ids and filters name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from xce.cli.compat.call import Call
from xce.cli.compat.lookup import elements_of, find_jobs, queue_named, settings_of
from xce.cli.compat.lsf import values
from xce.cli.compat.options import Option, Options
from xce.cli.render import print_notice
from xce.client.results import Job
from xce.client.site_results import Worker
from xce.client.values import parse_job_ids
from xce.model.errors import InvalidInput
from xce.model.groups import Groups
from xce.model.index_ranges import Indexes, parse_array
from xce.model.job_ids import format_job_id
from xce.model.site import Group
from xce.model.text import quoted

WAITING = ("pending", "held")
PLACED = ("running", "suspended", "unknown")
EXITED = ("failed", "cancelled", "lost")
FINISHED = ("succeeded", *EXITED)
UNFINISHED = (*WAITING, *PLACED)

FILTERS = (
    Option("-u", "USER|GROUP|all", "Whose jobs. By default, yours."),
    Option("-q", "'QUEUE...'", "Only these queues'."),
    Option("-J", "NAME", "Only those of this name, in which * is any text."),
    Option("-P", "PROJECT", "Only this project's."),
    Option("-g", "GROUP", "Only this job set's."),
    Option("-m", "'HOST...'", "Only those on these hosts or host groups."),
)
_IDS_NAMED = 100_000


def lsf_id(job_id: str) -> str:
    """`12[3]` for XCE's `12.3`."""
    return re.sub(r"\.([0-9]+)", r"[\1]", job_id)


def ids_in(words: Sequence[str]) -> list[str]:
    """XCE's, in their order."""
    ids: list[int] = []
    for word in words:
        try:
            ids += parse_job_ids([word])
        except InvalidInput:
            raise InvalidInput(
                f"{quoted(word)}: Illegal job ID. Write 12, 12[3] or 12[1-5]."
            ) from None
        if len(ids) > _IDS_NAMED:
            raise InvalidInput(f"That names over {_IDS_NAMED} jobs. Give the array's own id.")
    return list(map(format_job_id, dict.fromkeys(ids)))


def named_jobs(call: Call, words: Sequence[str]) -> dict[str, Job | None]:
    ids = ids_in(words)
    found = find_jobs(call.client, ids)
    return {job_id: found.get(job_id) for job_id in ids}


def is_in(job: Job, states: Sequence[str]) -> bool:
    return any(job.counts[state] for state in states) if job.counts else job.state in states


def hosts_named(call: Call, names: Sequence[str]) -> list[Worker]:
    """Each name is a host's or a group's."""
    groups, workers = Groups(settings_of(call.client).host_groups), call.client.workers()
    for name in names:
        if not any(groups.matches(name, each.name) for each in workers):
            raise InvalidInput(f"{quoted(name)} is no host and has none. `bhosts` lists them.")
    return [each for each in workers if any(groups.matches(name, each.name) for name in names)]


class Choice:
    """A command's filters. They hold for jobs that are named too."""

    def __init__(self, call: Call, options: Options) -> None:
        self._client = call.client
        given = {option.name: options.all(option.name) for option in FILTERS}
        for name, found in given.items():
            if len(found) > 1:
                raise InvalidInput(f"{name} is given twice. Give it once.")
        texts = {name: found[0].value for name, found in given.items() if found}
        self._name, array = values.name_and_array(texts.get("-J", ""))
        for name, text in texts.items():
            # A variable that is not set must not widen a `bkill`.
            if not (self._name if name == "-J" else text).strip():
                raise InvalidInput(f"{name} is empty. Give it a value, or leave it out.")
        self.has_filters = bool(texts)
        self.narrows_arrays = bool(array) or "-m" in texts
        self._indexes = Indexes(parse_array(array)[0]) if array else None
        self._user, self._project, self._set = map(texts.get, ("-u", "-P", "-g"))
        self._queues = texts.get("-q", "").split()
        self._hosts: set[str] = set()
        self._user_groups: Sequence[Group] = ()
        if self._queues or self._user:
            settings = settings_of(call.client)
            self._user_groups = settings.user_groups
            for queue in self._queues:
                queue_named(settings, queue)
        if "-m" in texts:
            self._hosts = {each.name for each in hosts_named(call, texts["-m"].split())}

    def filters(self) -> dict[str, Any]:
        """As much of the choice as the controllers can apply."""
        is_group = any(group.name == self._user for group in self._user_groups)
        return {
            "user": None if is_group else self._user or self._client.whoami().user,
            "queue": self._queues[0] if len(self._queues) == 1 else None,
            "project": values.project(self._project or "") or None,
            "set": self._set,
            "name": values.name_pattern(self._name) or None,
        }

    def admitted(self, jobs: Iterable[Job]) -> list[Job]:
        """Arrays are judged whole."""
        users, pattern = Groups(self._user_groups), values.name_pattern(self._name or "*")
        return [
            job
            for job in jobs
            if (self._user is None or users.matches(self._user, job.user))
            and (not self._queues or job.queue in self._queues)
            and (self._project is None or job.project == values.project(self._project))
            and self._set in (None, job.set)
            and fnmatchcase(job.name, pattern)
        ]

    def matching(self, states: Sequence[str]) -> list[Job]:
        """Oldest first. An array is whole, if any of its elements is in one of the states."""
        found = self._client.jobs(all=not set(states) <= set(UNFINISHED), **self.filters())
        return [job for job in self.admitted(found) if is_in(job, states)]

    def rows(self, jobs: Iterable[Job], states: Sequence[str]) -> list[Job]:
        """Arrays as their elements, and only those that all the filters leave."""
        rows = [
            each for job in self.admitted(jobs) for each in elements_of(self._client, job, states)
        ]
        if self._hosts:
            rows = [job for job in rows if not self._hosts.isdisjoint(job.workers)]
        if indexes := self._indexes:
            rows = [
                job
                for job in rows
                if job.array_index is not None and indexes.position_of(job.array_index) is not None
            ]
        return rows


def report_missing(named: dict[str, Job | None]) -> bool:
    missing = [job_id for job_id, job in named.items() if job is None]
    for job_id in missing:
        print_notice(f"Job <{lsf_id(job_id)}> is not found")
    return bool(missing)
