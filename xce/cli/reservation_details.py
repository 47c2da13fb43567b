"""How reservations look to people."""

from collections import Counter

from xce.cli.job_tables import counts_text, local
from xce.cli.lending_values import amounts_text
from xce.cli.render import Row, print_fields, print_rows
from xce.client.reservation_results import Reservation, ReservedResource
from xce.model.units import format_duration, format_size

_HOSTS_NAMED = 3


def reservation_row(reservation: Reservation) -> Row:
    held = (each for each in reservation.resources if each.state in ("allocated", "unreachable"))
    hosts = sorted({each.host for each in held if each.host})
    others = len(hosts) - _HOSTS_NAMED
    return {
        "ID": reservation.id,
        "USER": reservation.user,
        "QUEUE": reservation.queue,
        "SESSION": reservation.session,
        "STATE": reservation.state,
        "RESOURCES": _counts(reservation),
        "HOLDS": amounts_text(reservation.holds),
        "HOSTS": ",".join(hosts[:_HOSTS_NAMED]) + f",+{others}" * (others > 0),
        "JOBS": _jobs_inside(reservation),
        "BEGIN": local(reservation.begin),
        "UNTIL": local(reservation.until),
        "REASON": reservation.reason,
    }


def print_reservation(reservation: Reservation) -> None:
    print_fields(
        (
            ("Reservation", reservation.id),
            ("State", reservation.state),
            ("Reason", reservation.reason),
            ("Resources", _counts(reservation)),
            ("Holds", amounts_text(reservation.holds)),
            ("Jobs inside", _jobs_inside(reservation)),
            ("User", reservation.user),
            ("Queue", reservation.queue),
            ("Project", reservation.project),
            ("Tier", reservation.tier),
            ("Priority", reservation.priority),
            ("Session", reservation.session),
            ("Key", reservation.key),
            ("Created", local(reservation.created_at)),
            ("Begin", local(reservation.begin)),
            ("Time to live", reservation.ttl_ms and format_duration(reservation.ttl_ms)),
            ("Until", local(reservation.until)),
        )
    )
    print()
    print_rows(list(map(_resource_row, reservation.resources)))


def _counts(reservation: Reservation) -> str:
    return counts_text(Counter(each.state for each in reservation.resources))


def _jobs_inside(reservation: Reservation) -> str:
    return counts_text({"running": reservation.running, "waiting": reservation.waiting})


def _resource_row(resource: ReservedResource) -> Row:
    return {
        "RESOURCE": resource.name,
        "STATE": resource.state,
        "CPUS": resource.cpus,
        "MEMORY": format_size(resource.mem) if resource.mem else None,
        "GPUS": resource.gpus or None,
        "ON": resource.on,
        "PREFERS": resource.prefer,
        "HOST": resource.host,
        "DEVICES": ",".join(map(str, resource.gpu_devices)),
        "PLACEHOLDER": resource.job_id,
        "UNTIL": local(resource.until),
        "REASON": resource.reason,
    }
