"""Cron entries, and each owner's quota and holdings, as they are read from the state."""

import heapq

from msgspec.structs import replace

from xce.model import limits
from xce.model.cron import CronEntry, CronPage, CronView, ListCron
from xce.model.page_sizes import cron_bytes
from xce.model.site_messages import ListOwners, OwnerPage
from xce.model.tiers import OwnerView
from xce.policy.cron import next_tick_ms
from xce.state.cron import active_run
from xce.state.tables import State

ENTRIES_PER_PAGE = 25
OWNERS_PER_PAGE = 100


def list_cron(state: State, query: ListCron, asker: str) -> CronPage:
    rows = state.cron.rows
    if query.name:
        return CronPage((_cron_view(state, rows[state.cron.resolve(query.name, asker)]),))
    views: list[CronView] = []
    last, size = "", 0
    for name in rows.irange(query.after, inclusive=(False, True)):
        if len(views) >= ENTRIES_PER_PAGE or size > limits.PAGE_BYTES:
            return CronPage(tuple(views), last)
        if query.owner in ("", rows[name].owner):
            views.append(_cron_view(state, rows[name]))
            last, size = name, size + cron_bytes(views[-1])
    return CronPage(tuple(views))


def _cron_view(state: State, entry: CronEntry) -> CronView:
    job, active = entry.definition.job, active_run(state, entry)
    return CronView(
        entry.owner,
        replace(entry.definition, job=replace(job, script=b"", environment=b"")),
        next_tick_ms(entry, entry.handled_ms),
        active.id if active else 0,
        entry.runs,
    )


def list_owners(state: State, query: ListOwners) -> OwnerPage:
    if query.owner:
        return OwnerPage((_owner_view(state, query.owner),))
    ledger = state.ledger
    known = {*ledger.granted, *ledger.holdings.by_owner}
    known |= state.services.owners() | state.cron.owners()
    owners = heapq.nsmallest(OWNERS_PER_PAGE + 1, (each for each in known if each > query.after))
    views = tuple(_owner_view(state, owner) for owner in owners[:OWNERS_PER_PAGE])
    return OwnerPage(views, views[-1].owner if len(owners) > len(views) else "")


def _owner_view(state: State, owner: str) -> OwnerView:
    services = [state.services.rows[name] for name in state.services.names_of(owner)]
    return OwnerView(
        owner,
        state.ledger.granted.get(owner),
        state.ledger.holdings.of(owner),
        len(services),
        sum(len(service.instances) for service in services),
        len(list(state.cron.names_of(owner))),
    )
