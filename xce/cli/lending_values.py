"""What the commands for reservations, sessions, roles and volumes share."""

from collections.abc import Callable

import click

from xce.cli.job_tables import local
from xce.cli.job_values import Checked
from xce.cli.options import Function, completed, decorated
from xce.cli.render import Row
from xce.client.offer_results import Loan
from xce.client.session_results import Amounts
from xce.client.session_values import parse_session
from xce.model.text import counted
from xce.model.units import format_size

SESSION = Checked("session", parse_session)

role_argument = click.argument("role_name", metavar="ROLE", shell_complete=completed("roles"))
worker_argument = click.argument("host", shell_complete=completed("hosts"))


def amount_options(command: Function) -> Function:
    flags: list[Callable[[Function], Function]] = [
        click.option("--cpus", metavar="N", help="CPUs, such as 8 or 0.5."),
        click.option("--mem", metavar="SIZE", help="Memory, such as 16G."),
        click.option("--gpus", metavar="N", help="GPUs."),
    ]
    return decorated(command, flags)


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
