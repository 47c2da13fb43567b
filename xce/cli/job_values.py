"""The types of the job commands' arguments."""

from collections.abc import Callable

import click

from xce.client.values import parse_job_id, parse_job_ids, parse_states
from xce.model.errors import InvalidInput
from xce.model.signals import parse_aimed_signal


class Checked(click.ParamType):  # type: ignore[type-arg]  # Not generic in click 8.2.
    """Text that the client will read. Checking it here makes a mistake a usage error."""

    def __init__(self, name: str, check: Callable[[str], object]) -> None:
        self.name = name
        self._check = check

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            self._check(value)
        except InvalidInput as error:
            self.fail(str(error), param, ctx)
        return value


JOB_ID = Checked("id", parse_job_id)
JOB_IDS = Checked("id", lambda text: parse_job_ids([text]))  # Also a range of elements.
SIGNAL = Checked("signal", parse_aimed_signal)
STATES = Checked("state", parse_states)

job_id_argument = click.argument("job_id", metavar="ID", type=JOB_ID)
job_ids_argument = click.argument("job_ids", metavar="ID...", type=JOB_ID, nargs=-1, required=True)
