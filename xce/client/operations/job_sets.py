"""Operations on job sets. A set is the jobs of one user that were given the same `set`."""

from collections.abc import Callable

from msgspec.structs import replace

from xce.client.base import BaseClient, monotonic_ms
from xce.client.job_filters import job_filter
from xce.client.local_time import parse_local_moment
from xce.client.operations.jobs import fetch_all, scan
from xce.client.operations.steps import Operation, ask
from xce.client.operations.waiting import TALLY_MS, Tally, Watch
from xce.client.option_values import Moment
from xce.client.results import job_result
from xce.client.set_results import JobSet, set_result
from xce.client.timeouts import Duration
from xce.model.errors import InvalidInput, Refused, Status
from xce.model.history_messages import HistoryPage, ListHistory
from xce.model.jobs import FINAL_STATES
from xce.model.messages import ListJobs
from xce.model.text import quoted
from xce.model.views import JobView

_LOOK_MS = 2000  # How often a watch looks for new members, and at all that it waits for.
_USERS_NAMED = 5


class Members:
    def __init__(self, name: str, user: str | None, since: Moment | None) -> None:
        self._filter = job_filter(set=name, user=user)
        if not self._filter.job_set:
            raise InvalidInput("The job set's name is empty. `xce set list` lists them.")
        self._since_ms = 0 if since is None else max(0, parse_local_moment(since, future=False))
        self._newest = 0

    def newcomers(self) -> Operation[list[JobView]]:
        views = yield from fetch_all(ListJobs(filter=self._filter, after=self._newest))
        self._newest = max([self._newest, *(view.id for view in views)])
        return [view for view in views if not 0 < view.finished_ms < self._since_ms]

    def everyone(self) -> Operation[list[JobView]]:
        found: list[JobView] = []
        yield from self.scan(found.append)
        return sorted(found, key=lambda view: view.id)

    def scan(self, take: Callable[[JobView], None]) -> Operation[None]:
        """The history is read second, so that a job which is forgotten in between is not missed."""
        self._newest, seen, users = 0, set[int](), set[str]()

        def take_once(view: JobView) -> None:
            if view.id not in seen and not 0 < view.finished_ms < self._since_ms:
                seen.add(view.id)
                users.add(view.user)
                take(view)

        def take_live(view: JobView) -> None:
            self._newest = view.id
            take_once(view)

        yield from scan(ListJobs(filter=self._filter), take_live)
        request = ListHistory(self._filter, self._since_ms)
        while True:
            page = yield from ask(request, HistoryPage)
            for view in page.jobs:
                take_once(view)
            if not page.next:
                break
            request = replace(request, cursor=page.next)
        if not seen:
            raise self._unknown()
        self._settle_owner(sorted(users))

    def _settle_owner(self, users: list[str]) -> None:
        if len(users) > 1:
            raise Refused(
                Status.CONFLICT,
                f"Several users have a job set {quoted(self._filter.job_set)}, such as "
                f"{', '.join(map(quoted, users[:_USERS_NAMED]))}. Choose one with --user.",
            )
        self._filter = replace(self._filter, user=users[0])

    def _unknown(self) -> Refused:
        whose = f" of {quoted(self._filter.user)}" if self._filter.user else ""
        when = " since that time" if self._since_ms else ""
        return Refused(
            Status.NOT_FOUND,
            f"There is no job{whose} in a set {quoted(self._filter.job_set)}{when}. "
            "`xce set list` lists the sets, and `xce submit --set` starts one.",
        )


class _SetWatch:
    def __init__(
        self, members: Members, timeout: Duration | None, tally: Tally | None = None
    ) -> None:
        self._tally = tally
        self._members = members
        self._watch = Watch(timeout, _LOOK_MS)
        self._look_due_ms = 0
        self._ends: dict[int, int] = {}  # A job that is requeued ends again.
        self.outcome: list[JobView] = []  # All members, once all have finished.

    def poll(self) -> Operation[list[JobView]]:
        """Return the members that have ended since the last call, in that order."""
        if not self._watch.waiting:
            views = yield from self._members.everyone()
            if all(view.state in FINAL_STATES for view in views):
                self.outcome = views
        else:
            views = yield from self._watch.poll(TALLY_MS if self._tally else _LOOK_MS)
            if monotonic_ms() < self._look_due_ms:
                return self._note(views)
            views += yield from self._members.newcomers()
        self._look_due_ms = monotonic_ms() + _LOOK_MS
        return self._note(views)

    def _note(self, views: list[JobView]) -> list[JobView]:
        if self._tally:
            self._tally.note(views)
        ended = []
        for view in views:
            if view.state not in FINAL_STATES:
                self._watch.waiting[view.id] = None
            elif self._ends.get(view.id) != view.finished_ms:
                self._ends[view.id] = view.finished_ms
                ended.append(view)
        return sorted(ended, key=lambda view: view.finished_ms)


def sets(client: BaseClient, *, user: str | None = None) -> Operation[list[JobSet]]:
    """The job sets, by name, as far as the cluster still holds their jobs."""
    members: dict[tuple[str, str], list[JobView]] = {}
    for view in (yield from fetch_all(ListJobs(filter=job_filter(user=user)))):
        if view.spec.job_set:
            members.setdefault((view.spec.job_set, view.user), []).append(view)
    return [set_result(members[key]) for key in sorted(members)]


def show_set(
    client: BaseClient, name: str, *, user: str | None = None, since: Moment | None = None
) -> Operation[JobSet]:
    """A job set with all of its jobs, from the history too.

    `user` is needed if several users have a set of that name. `since` leaves out the jobs that
    finished earlier, for a name that is used again.
    """
    views = yield from Members(name, user, since).everyone()
    return set_result(views)


def wait_set(
    client: BaseClient,
    name: str,
    timeout: Duration | None = None,
    *,
    user: str | None = None,
    since: Moment | None = None,
) -> Operation[JobSet]:
    """Like `show_set`, once all of its jobs have finished, with those that join it meanwhile."""
    return (yield from wait_for_set(name, timeout, user, since))


def wait_for_set(
    name: str,
    timeout: Duration | None,
    user: str | None = None,
    since: Moment | None = None,
    tally: Tally | None = None,
) -> Operation[JobSet]:
    watch = _SetWatch(Members(name, user, since), timeout, tally)
    while not watch.outcome:
        yield from watch.poll()
        if tally and not watch.outcome:
            yield from tally.refresh()
    return set_result(watch.outcome)


def watch_set(
    client: BaseClient,
    name: str,
    timeout: Duration | None = None,
    *,
    user: str | None = None,
    since: Moment | None = None,
) -> Operation[None]:
    """Like `wait_set`, yielding each job as it ends, after those that already have."""
    watch = _SetWatch(Members(name, user, since), timeout)
    while not watch.outcome:
        for view in (yield from watch.poll()):
            yield job_result(view)
