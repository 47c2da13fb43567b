"""Finds the records that the filters of `squeue`, `sacct` and `scancel` choose."""

import pwd
import re
from collections.abc import Iterable
from contextlib import suppress

from xce.cli.compat import lookup
from xce.cli.compat.options import Options
from xce.cli.compat.slurm import site, values
from xce.cli.compat.slurm.folding import folded
from xce.cli.compat.slurm.records import LIMIT_STATES, STATE_CODES, STATES, Record
from xce.client.blocking import Client
from xce.client.job_filters import Filters
from xce.client.results import Job
from xce.model.errors import InvalidInput
from xce.model.text import quoted

UNFINISHED = frozenset({"PENDING", "RUNNING", "SUSPENDED"})
EVERY_STATE = frozenset(STATE_CODES)

_BY_CODE = {code: state for state, code in STATE_CODES.items()}


def parse_states(text: str) -> frozenset[str]:
    words = values.items(text.upper())
    for word in words:
        if word != "ALL" and word not in _BY_CODE and word not in STATE_CODES:
            raise InvalidInput(
                f"{quoted(word)} is not a job's state. Use all, or such as PENDING, R or CD."
            )
    return EVERY_STATE if "ALL" in words else frozenset(_BY_CODE.get(each, each) for each in words)


def _user_name(word: str) -> str:
    with suppress(KeyError, OverflowError, ValueError):
        return pwd.getpwuid(int(word)).pw_name
    return word


class Choice:
    """The three commands give their filters the same names. An empty one lets all through."""

    def __init__(
        self, client: Client, options: Options, states: frozenset[str], *, splits_names: bool = True
    ) -> None:
        def listed(name: str) -> set[str]:
            return {item for given in options.all(name) for item in values.items(given.value)}

        site.check_cluster(client, options)
        self._client = client
        self.states = options.read("--states", parse_states) or states
        self.users = set(map(_user_name, listed("--user")))
        if "--me" in options:
            self.keep_to_caller()
        whole_names = {given.value for given in options.all("--name")}
        self._names = listed("--name") if splits_names else whole_names
        self._queues = listed("--partition")
        self._projects, self._reservations = listed("--account"), listed("--reservation")
        self._keys = listed("--wckey")
        self._hosts = set(site.named_hosts(options))

    def keep_to_caller(self) -> None:
        self.users = {self._client.whoami().user}

    @property
    def filters(self) -> Filters:
        """Those that the cluster can apply, which spare it a longer answer."""

        def only(choices: set[str]) -> str | None:
            return min(choices) if len(choices) == 1 else None

        name = only(self._names)
        return {
            "user": only(self.users),
            "project": only(self._projects),
            "name": name and re.sub(r"[\[\]\\]", "?", name),
        }

    def admits(self, job: Job) -> bool:
        pairs = (
            *((self.users, job.user), (self._names, job.name), (self._queues, job.queue)),
            *((self._projects, job.project), (self._reservations, job.reservation)),
            (self._keys, job.labels.get("wckey")),
        )
        return all(not choices or value in choices for choices, value in pairs)

    def live_jobs(self) -> list[Job]:
        return self._client.jobs(all=not self.states <= UNFINISHED, **self.filters)

    def records(self, jobs: Iterable[Job], *, folds: bool) -> list[Record]:
        """With `folds`, an array's elements that have not started share a record."""
        return [
            record
            for job in jobs
            if self.admits(job)
            for record in (self._elements(job, folds) if job.array else [Record(job)])
            if record.state in self.states
            and not (self._hosts and self._hosts.isdisjoint(record.job.workers))
        ]

    def _elements(self, array: Job, folds: bool) -> Iterable[Record]:
        may_fail = not self.states.isdisjoint(LIMIT_STATES.values())
        states = [
            own
            for own, state in STATES.items()
            if state in self.states or (own == "failed" and may_fail)
        ]
        if folds:
            return folded(self._client, array, states)
        return map(Record, lookup.elements_of(self._client, array, states) if states else ())


def named_jobs(client: Client, job_ids: Iterable[str]) -> list[Job]:
    """Those that exist, without elements whose whole array is named too."""
    found = lookup.find_jobs(client, job_ids)
    return [job for job in found.values() if job.array_id not in found]
