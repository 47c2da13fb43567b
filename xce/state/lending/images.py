"""These tables as blocks of a snapshot, and the part of them that a backup brings back."""

from collections.abc import Sequence

from msgspec.structs import replace

from xce.model import limits
from xce.model.offers import DISK, FrameworkRole, Loan, LoanKind
from xce.model.providers import ProvidedHost, Provider
from xce.model.record import Record
from xce.model.reservations import Reservation
from xce.model.session_checks import RESERVABLE, check_amounts, check_role, check_volume_name
from xce.model.sessions import NoticeKind, Session, SessionNotice
from xce.model.tokens import check_user
from xce.state.backup_jobs import are_times, fit, require
from xce.state.lending.loans import claim_of
from xce.state.lending.mail import Box
from xce.state.lending.sessions import close
from xce.state.lending.tables import Lending, Loans, Reservations
from xce.state.tables import State

_LASTING = (LoanKind.RESERVED, LoanKind.VOLUME)


class SessionRows(Record, tag="sessions"):
    rows: Sequence[Session]


class FilterRows(Record, tag="filters"):
    rows: Sequence[tuple[tuple[int, str], int]]


class BoxRows(Record, tag="boxes"):
    rows: Sequence[Box]


class NoticeRows(Record, tag="notices"):
    rows: Sequence[tuple[int, SessionNotice]]


class ReservationRows(Record, tag="reservations"):
    rows: Sequence[Reservation]


class LoanRows(Record, tag="loans"):
    rows: Sequence[Loan]


class RoleRows(Record, tag="roles"):
    rows: Sequence[FrameworkRole]


class ProviderRows(Record, tag="providers"):
    rows: Sequence[Provider]


class ProvidedRows(Record, tag="provided"):
    rows: Sequence[ProvidedHost]


LendingRows = (
    SessionRows
    | FilterRows
    | BoxRows
    | NoticeRows
    | ReservationRows
    | LoanRows
    | RoleRows
    | ProviderRows
    | ProvidedRows
)


def lasting_parts(lending: Lending) -> tuple[LendingRows, ...]:
    loans = [loan for kind in _LASTING for loan in lending.loans.all(kind)]
    return RoleRows(list(lending.roles.values())), LoanRows(loans)


def passing_parts(lending: Lending) -> tuple[LendingRows, ...]:
    return (
        SessionRows(list(lending.sessions.rows.values())),
        FilterRows(list(lending.sessions.filters.items())),
        BoxRows(list(lending.mail.boxes.values())),
        NoticeRows(list(lending.mail)),
        ReservationRows(list(lending.reservations.rows.values())),
        LoanRows([loan for loan in lending.loans.rows.values() if loan.kind not in _LASTING]),
        ProviderRows(list(lending.providers.values())),
        ProvidedRows(list(lending.provided.values())),
    )


def load_rows(lending: Lending, block: LendingRows) -> None:
    match block:
        case SessionRows():
            for session in block.rows:
                lending.sessions.put(session)
        case FilterRows():
            lending.sessions.filters.update(block.rows)
        case BoxRows():
            for box in block.rows:
                lending.mail.record_box(box)
        case NoticeRows():
            for box_id, notice in block.rows:
                lending.mail.record(box_id, notice)
        case ReservationRows():
            for reservation in block.rows:
                lending.reservations.put(reservation)
        case LoanRows():
            for loan in block.rows:
                lending.loans.put(loan)
        case RoleRows():
            lending.roles.update((role.name, role) for role in block.rows)
        case ProviderRows():
            lending.providers.update((each.name, each) for each in block.rows)
        case ProvidedRows():
            lending.provided.update((host.name, host) for host in block.rows)


def load_checked(lending: Lending, block: RoleRows | LoanRows) -> None:
    """From a backup, which may hold anything."""
    for row in block.rows:
        if isinstance(row, FrameworkRole):
            check_role(row)
        else:
            _check_loan(lending, row)
    load_rows(lending, block)
    require(len(lending.roles) <= limits.ROLES)


def _check_loan(lending: Lending, loan: Loan) -> None:
    require(loan.kind in _LASTING and 0 < loan.id <= lending.last_id and are_times(loan.since_ms))
    require(not (loan.session or loan.until_ms or loan.is_reserved) and fit(10, *loan.gpus))
    require(all(each.amount for each in loan.amounts) and "/" not in loan.host)
    for name in (loan.user, loan.role, loan.host, loan.queue):
        check_user(name)
    check_amounts("a loan", loan.amounts, (DISK,) if loan.kind is LoanKind.VOLUME else RESERVABLE)
    if loan.kind is LoanKind.VOLUME:
        check_volume_name(loan.name)


def end_sessions(state: State) -> None:
    """Before a restore replaces the jobs."""
    for session in list(state.lending.sessions.rows.values()):
        close(state, session, NoticeKind.REVOKED, "a backup was restored")
    for box_id in list(state.lending.mail.boxes):
        state.lending.mail.drop(box_id)


def bring_back(state: State, staged: Lending) -> None:
    """Into an empty ledger. Providers' hosts and newer volumes are still out there, and stay."""
    lending = state.lending
    volumes = lending.loans.all(LoanKind.VOLUME)
    taken = {(each.host, each.role, each.name) for each in volumes}
    lending.last_id = max(lending.last_id, staged.last_id)
    lending.roles, lending.reservations, lending.loans = staged.roles, Reservations(), Loans()
    for loan in volumes:
        lending.loans.put(loan)
    for loan in staged.loans.rows.values():
        if loan.kind is LoanKind.RESERVED:
            lending.loans.put(replace(loan, id=lending.next_id()))
        elif loan.id not in lending.loans.rows and (loan.host, loan.role, loan.name) not in taken:
            lending.loans.put(loan)
    for loan in lending.loans.rows.values():
        state.ledger.adopt(claim_of(loan), state.now_ms)
