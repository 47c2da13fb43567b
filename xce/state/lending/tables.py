"""The rows of sessions, reservations, loans, roles and providers, and their indexes."""

from collections import Counter

from sortedcontainers import SortedDict, SortedList

from xce.model.offers import FrameworkRole, Loan, LoanKind
from xce.model.providers import ProvidedHost, Provider
from xce.model.reservations import Reservation
from xce.model.sessions import SITE_KINDS, Session, SessionKind, Terms
from xce.state.indexes import include
from xce.state.lending.mail import Mail


def name_key(user: str, terms: Terms) -> tuple[SessionKind, str, str]:
    return terms.kind, "" if terms.kind in SITE_KINDS else user, terms.name


class Sessions:
    def __init__(self) -> None:
        self.rows: SortedDict[int, Session] = SortedDict()
        self.filters: dict[tuple[int, str], int] = {}  # By framework and host: until when. Stored.
        self.named: dict[tuple[SessionKind, str, str], int] = {}
        self.of_kind: dict[SessionKind, set[int]] = {}
        self.watchers: dict[str, set[int]] = {}
        self.counts: Counter[str] = Counter()  # By user.
        self.changed: set[int] = set()  # Opened or closed by the latest entry.

    def put(self, session: Session) -> None:
        if earlier := self.rows.get(session.id):
            self._index(earlier, is_in=False)
        if earlier is None or earlier.instance != session.instance:
            self.changed.add(session.id)
        self.rows[session.id] = session
        self._index(session, is_in=True)

    def remove(self, session: Session) -> None:
        self._index(self.rows.pop(session.id), is_in=False)
        self.changed.add(session.id)
        self.drop_filters(session.id)

    def drop_filters(self, session_id: int) -> None:
        self.filters = {key: ms for key, ms in self.filters.items() if key[0] != session_id}

    def for_site(self, kind: SessionKind, name: str) -> Session | None:
        return self.rows.get(self.named.get((kind, "", name), 0))

    def frameworks(self) -> list[Session]:
        return [self.rows[each] for each in sorted(self.of_kind.get(SessionKind.FRAMEWORK, ()))]

    def _index(self, session: Session, *, is_in: bool) -> None:
        terms = session.terms
        if is_in:
            self.named[name_key(session.user, terms)] = session.id
        else:
            del self.named[name_key(session.user, terms)]
        self.counts[session.user] += 1 if is_in else -1
        include(self.of_kind, terms.kind, session.id, is_in=is_in)
        if terms.host:
            include(self.watchers, terms.host, session.id, is_in=is_in)


class Reservations:
    def __init__(self) -> None:
        self.rows: SortedDict[int, Reservation] = SortedDict()
        self.keys: dict[tuple[str, str], int] = {}
        self.of_session: dict[int, set[int]] = {}
        self.ending: set[int] = set()
        self.counts: Counter[str] = Counter()  # By user.

    def put(self, reservation: Reservation) -> None:
        if reservation.id not in self.rows:
            self._index(reservation, is_in=True)
        if reservation.ending:
            self.ending.add(reservation.id)
        self.rows[reservation.id] = reservation

    def remove(self, reservation: Reservation) -> None:
        self._index(self.rows.pop(reservation.id), is_in=False)
        self.ending.discard(reservation.id)

    def _index(self, reservation: Reservation, *, is_in: bool) -> None:
        self.counts[reservation.user] += 1 if is_in else -1
        include(self.of_session, reservation.session, reservation.id, is_in=is_in)
        if reservation.key and is_in:
            self.keys[reservation.user, reservation.key] = reservation.id
        elif reservation.key:
            del self.keys[reservation.user, reservation.key]


class Loans:
    def __init__(self) -> None:
        self.rows: SortedDict[int, Loan] = SortedDict()
        self.deadlines: SortedList[tuple[int, int]] = SortedList()
        self.of_kind: dict[LoanKind, set[int]] = {}
        self.on_host: dict[str, set[int]] = {}
        self.offers_to: dict[int, set[int]] = {}  # By session.
        self.soft_on: dict[str, set[int]] = {}  # By host: the offers that a job may take back.
        self.counts: Counter[str] = Counter()  # By user, of those that don't expire.

    def put(self, loan: Loan) -> None:
        if earlier := self.rows.get(loan.id):
            self._index(earlier, is_in=False)
        self.rows[loan.id] = loan
        self._index(loan, is_in=True)

    def remove(self, loan: Loan) -> None:
        self._index(self.rows.pop(loan.id), is_in=False)

    def on(self, host: str, *kinds: LoanKind) -> list[Loan]:
        loans = (self.rows[each] for each in sorted(self.on_host.get(host, ())))
        return [loan for loan in loans if loan.kind in kinds]

    def all(self, kind: LoanKind) -> list[Loan]:
        return [self.rows[each] for each in sorted(self.of_kind.get(kind, ()))]

    def _index(self, loan: Loan, *, is_in: bool) -> None:
        include(self.of_kind, loan.kind, loan.id, is_in=is_in)
        include(self.on_host, loan.host, loan.id, is_in=is_in)
        if loan.until_ms:
            (self.deadlines.add if is_in else self.deadlines.remove)((loan.until_ms, loan.id))
        else:
            self.counts[loan.user] += 1 if is_in else -1
        if loan.kind is LoanKind.OFFER:
            include(self.offers_to, loan.session, loan.id, is_in=is_in)
            if not (loan.is_firm or loan.is_reserved):
                include(self.soft_on, loan.host, loan.id, is_in=is_in)


class Lending:
    def __init__(self) -> None:
        self.last_id = 0  # Of sessions, reservations, loans and provided hosts alike.
        self.sessions = Sessions()
        self.mail = Mail()
        self.reservations = Reservations()
        self.loans = Loans()
        self.roles: SortedDict[str, FrameworkRole] = SortedDict()
        self.providers: SortedDict[str, Provider] = SortedDict()
        self.provided: SortedDict[str, ProvidedHost] = SortedDict()

    @property
    def is_in_use(self) -> bool:
        return bool(
            self.sessions.rows or self.reservations.rows or self.loans.rows or self.provided
        )

    def next_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def role(self, name: str) -> FrameworkRole:
        return self.roles.get(name) or FrameworkRole(name)

    def hosts_of(self, provider: str) -> list[ProvidedHost]:
        return [host for host in self.provided.values() if host.provider == provider]
