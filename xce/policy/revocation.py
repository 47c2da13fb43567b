"""Which revocable jobs go, when firmer jobs that have already started want their room back."""

from collections.abc import Iterable
from heapq import nlargest

from xce.model.claims import IDLE_CPU
from xce.model.commands import Eviction, PlaceJobs
from xce.policy.books import Booking, Books
from xce.policy.outlook import Outlook
from xce.state.ledger import Stock
from xce.state.tables import State

EVICTIONS_PER_ENTRY = 500  # Further hosts are seen to at their next report.


def for_busy_hosts(state: State, outlook: Outlook, names: Iterable[str]) -> PlaceJobs | None:
    books, ledger = Books(state, outlook), state.ledger
    evictions: list[Eviction] = []
    for name in names:
        excess = ledger.used(name, IDLE_CPU) - outlook.readings.cpu_use.perhaps_idle(ledger, name)
        if excess > 0 and len(evictions) < EVICTIONS_PER_ENTRY:
            for victim in revocable_victims(books, (name, IDLE_CPU), excess):
                books.send_away(victim)
                evictions.append(Eviction(victim.attempt, 0))
    return PlaceJobs((), tuple(evictions)) if evictions else None


def revocable_victims(books: Books, stock: Stock, wanted: int) -> list[Booking]:
    """The fewest that free so much, and of those the newest. None, if all would be too few.

    What is already leaving counts as freed.
    """
    holders = [each for each in books.on(stock[0]) if stock in each.amounts]
    wanted -= sum(each.amounts[stock] for each in holders if each.is_leaving)
    newest_first = sorted(
        (each for each in holders if each.is_revocable and each.can_yield),
        key=lambda each: (-each.started_ms, -each.attempt.job_id),
    )
    amounts = [each.amounts[stock] for each in newest_first]
    if wanted <= 0 or sum(amounts) < wanted:
        return []
    fewest = covered = 0
    for amount in sorted(amounts, reverse=True):
        fewest, covered = fewest + (covered < wanted), covered + amount
    victims: list[Booking] = []
    for position, booking in enumerate(newest_first):
        others = nlargest(fewest - len(victims) - 1, amounts[position + 1 :])
        if wanted > 0 and amounts[position] + sum(others) >= wanted:
            victims.append(booking)
            wanted -= amounts[position]
    return victims
