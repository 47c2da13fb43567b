"""Job sets. Only their counts are given: a set may have a million jobs, and those have pages."""

from contextlib import suppress
from urllib.parse import unquote

from litestar import get
from litestar.params import FromPath, FromQuery

from xce.api.exchange import Call, Wait, parse_wait
from xce.api.gate import LOAD
from xce.api.paging import Page, Paged
from xce.api.sessions import Load
from xce.client.errors import WaitTimeout
from xce.client.job_filters import job_filter
from xce.client.operations.job_sets import Members
from xce.client.operations.jobs import scan
from xce.client.operations.steps import Operation
from xce.client.operations.waiting import Watch
from xce.client.set_results import SetSummary, SetTally
from xce.model.jobs import FINAL_STATES
from xce.model.messages import ListJobs
from xce.model.views import JobView


@get("/sets", opt={LOAD: Load.LARGE})
async def list_sets(
    request: Call, paging: Paged, user: FromQuery[str | None] = None
) -> Page[SetSummary]:
    """The job sets, by name."""
    tallies: dict[tuple[str, str], SetTally] = {}

    def take(view: JobView) -> None:
        if view.spec.job_set:
            tallies.setdefault((view.spec.job_set, view.user), SetTally()).add(view)

    await request.run(scan(ListJobs(filter=job_filter(user=user)), take))
    page = paging.of(sorted(tallies))
    return Page(tuple(tallies[key].summary() for key in page.items), page.next)


@get("/sets/{name:path}", opt={LOAD: Load.STREAM})
async def show_set(
    request: Call,
    name: FromPath[str],
    user: FromQuery[str | None] = None,
    since: FromQuery[str | None] = None,
    wait: Wait = None,
) -> SetSummary:
    """How a job set stands, counting its jobs in the history too."""
    # Litestar tidies the slashes of `name`.
    exact = unquote(request.scope["raw_path"].decode("latin-1").partition("/sets/")[2])
    seconds = None if wait is None else parse_wait(wait)
    return await request.run(_summary(Members(exact or name, user, since), seconds))


def _summary(members: Members, seconds: float | None) -> Operation[SetSummary]:
    watch = Watch(seconds)

    def count() -> Operation[SetSummary]:
        tally = SetTally()

        def take(view: JobView) -> None:
            tally.add(view)
            if seconds is not None and view.state not in FINAL_STATES:
                watch.waiting[view.id] = None

        yield from members.scan(take)
        return tally.summary()

    summary = yield from count()
    with suppress(WaitTimeout):
        while watch.waiting:
            while watch.waiting:
                yield from watch.poll()
            summary = yield from count()  # Others may have joined it.
        return summary
    return (yield from count())


ROUTES = (list_sets, show_set)
