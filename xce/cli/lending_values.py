"""What the commands for reservations, sessions, roles and volumes share."""

from collections.abc import Callable, Iterable

import click

from xce.cli.job_tables import local
from xce.cli.job_values import Checked
from xce.cli.options import Function, completed, decorated
from xce.cli.render import Row, print_notice
from xce.client.blocking import Client
from xce.client.offer_results import Loan, Role
from xce.client.operations.reservations import parse_reservation_id
from xce.client.session_results import Amounts, Session
from xce.client.session_values import parse_session
from xce.model.errors import Refused, Status
from xce.model.session_ids import format_session
from xce.model.text import counted, quoted
from xce.model.units import format_size

RESERVATION = Checked("id", parse_reservation_id)
SESSION = Checked("session", parse_session)

reservation_argument = click.argument(
    "reservation_id", metavar="ID", type=RESERVATION, shell_complete=completed("reservations")
)
role_argument = click.argument("role_name", metavar="ROLE", shell_complete=completed("roles"))
worker_argument = click.argument("host", shell_complete=completed("hosts"))


def amount_options(command: Function) -> Function:
    flags: list[Callable[[Function], Function]] = [
        click.option("--cpus", metavar="N", help="CPUs, such as 8 or 0.5."),
        click.option("--mem", metavar="SIZE", help="Memory, such as 16G."),
        click.option("--gpus", metavar="N", help="GPUs."),
    ]
    return decorated(command, flags)


def find_session(client: Client, session_id: str) -> Session:
    wanted = format_session(parse_session(session_id).id)
    for each in client.sessions():
        if each.id == wanted:
            return each
    raise Refused(Status.NOT_FOUND, f"there is no session {wanted}: see `xce session list`")


def warn_if_role_is_new(known: Iterable[Role], name: str) -> None:
    if all(each.name != name.strip() for each in known):
        print_notice(f"Warning: the role {quoted(name)} is new. Check its spelling.")


def amounts_text(amounts: Amounts) -> str:
    parts = [f"{amounts.cpus} CPU{'s' * (amounts.cpus != 1)}"] if amounts.cpus else []
    if amounts.mem:
        parts.append(format_size(amounts.mem))
    if amounts.gpus:
        parts.append(counted(amounts.gpus, "GPU"))
    return ", ".join([*parts, *(f"{name}={n}" for name, n in amounts.resources.items())])


def loan_row(loan: Loan) -> Row:
    return {
        "HOST": loan.host,
        "AMOUNTS": amounts_text(loan.amounts),
        "USER": loan.user,
        "QUEUE": loan.queue,
        "SINCE": local(loan.since),
        "UNTIL": local(loan.until),
    }
