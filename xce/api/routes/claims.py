"""Who holds what: the sums, and the claims that no job has."""

from collections.abc import Sequence

from litestar import get
from litestar.params import FromQuery

from xce.api import limits
from xce.api.claims import Claims, read_claims
from xce.api.exchange import Call
from xce.api.paging import Page, Paged, gather, numbered_page
from xce.client.offer_results import Loan, loan_result
from xce.client.operations.services import service_views
from xce.client.operations.site import worker_views
from xce.client.operations.steps import Operation, ask
from xce.model import offers


@get("/claims")
async def sum_claims(request: Call) -> Claims:
    """The cluster's CPUs by the kind of their holder, and those of executors' nodes."""
    workers = await request.run(worker_views())
    services = await request.run(service_views())
    return await request.run(read_claims(workers, services))


@get("/loans")
async def list_loans(
    request: Call, paging: Paged, host: FromQuery[str | None] = None
) -> Page[Loan]:
    """The offers, cached resources, roles' reservations and volumes, in order of id."""

    def read(after: int, most: int) -> Operation[tuple[Sequence[offers.Loan], int]]:
        page = yield from ask(offers.ListLoans(after), offers.LoanPage)
        return [loan for loan in page.loans if host in (None, loan.host)], page.next

    limit = paging.limit or limits.PAGE_ITEMS
    reading = gather(read, paging.number(), limit, place_behind=lambda loan: loan.id)
    found, after = await request.run(reading)
    return numbered_page(map(loan_result, found), after)


ROUTES = (sum_claims, list_loans)
