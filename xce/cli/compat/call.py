"""One run of a command: its name, its client, and what it says."""

import os
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from xce.cli.compat.options import Option, Options
from xce.cli.render import print_notice
from xce.cli.submit import undo_locale_coercion
from xce.client.blocking import Client
from xce.model.text import without_secrets

# Some workflow tools take a poll that fails for the end of their jobs, so an outage is sat out.
TIMEOUT = "5m"


class Call:
    def __init__(self, name: str, home: Path | None) -> None:
        self.name = name
        self.home = home  # Where `xce compat install` wrote the command, if it was run from there.

    @cached_property
    def client(self) -> Client:
        return Client(timeout=None if os.environ.get("XCE_TIMEOUT", "").strip() else TIMEOUT)

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()

    def warn(self, message: str) -> None:
        print_notice(f"{self.name}: warning: {without_secrets(message)}")

    def submit(self, **job: Any) -> str:
        undo_locale_coercion()
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            try:
                job_id = self.client.submit(**job)
            except KeyboardInterrupt:
                self.warn("the job may have been submitted: look for it with `xce jobs --all`.")
                raise
        for warning in caught or ():
            self.warn(str(warning.message))
        return job_id

    def bare_environment(self) -> dict[str, str]:
        """For a job that takes no variables along, and must still find these commands."""
        kept = ("HOME", "USER", "LOGNAME", "XCE_CONFIG", "XCE_RUN_DIR", "LSF_ENVDIR")
        path = "/usr/local/bin:/usr/bin:/bin"
        variables = {name: os.environ[name] for name in kept if name in os.environ}
        return variables | {"PATH": f"{self.home / 'bin'}:{path}" if self.home else path}


class Command(NamedTuple):
    usage: str  # What follows its name.
    summary: str
    table: Sequence[Option]
    # It gets the options, of which none is refused, and the other words. It returns the exit code.
    run: Callable[[Call, Options, list[str]], int]
    ends_at_operand: bool = False  # What follows the first other word is a job's own command.
