"""What `--wait` does after a change to a service. Progress goes to stderr, a line at a time."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from xce.cli.job_tables import counts_text
from xce.cli.render import print_notice
from xce.cli.service_details import progress_text
from xce.client.blocking import Client
from xce.client.operations.updates import wait_for_service, wait_for_update
from xce.client.service_results import Instance, Service
from xce.client.update_results import Update
from xce.model.errors import Refused, Status
from xce.model.text import printable

# A service's revision does not change with the state of its jobs.
_POLL_MS = 250


class Wait(NamedTuple):
    """Each method returns what went wrong, or empty text."""

    client: Client
    name: str
    timeout: float | None

    def for_update(self, number: int | None, wanted: str) -> str:
        say = _sayer()

        def report(update: Update) -> None:
            say(f"Update {update.number}: {progress_text(update)}")

        client = self.client
        update = client._run(wait_for_update(client, self.name, number, self.timeout, report))
        if update.state == wanted:
            report(update)
            return ""
        text = _clause(progress_text(update))
        advice = f"See `xce service updates {self.name} {update.number}`."
        return f"Update {update.number}: {text}. {advice}"

    def for_running(self, old_jobs: Mapping[int, str | None]) -> str:
        """Until each instance that was not stopped runs, with a job that is not its old one."""

        def is_up(instance: Instance) -> bool:
            if instance.number in old_jobs:
                return instance.state == "running" and instance.job_id != old_jobs[instance.number]
            return bool(old_jobs) or instance.state in ("running", "stopped")

        def flapping(service: Service) -> list[Instance]:
            return [
                each for each in service.instances if each.state == "throttled" and not is_up(each)
            ]

        def is_over(service: Service) -> bool:
            return bool(flapping(service)) or all(map(is_up, service.instances))

        for instance in flapping(self._until(is_over, "come up")):
            advice = f"See `xce logs {instance.job_id} --stderr`."
            return f"Instance {instance.number} is throttled: {_clause(instance.reason)}. {advice}"
        return ""

    def for_stopped(self, numbers: Collection[int] | None) -> str:
        def is_over(service: Service) -> bool:
            chosen = (each for each in service.instances if not numbers or each.number in numbers)
            return all(each.state == "stopped" for each in chosen)

        self._until(is_over, "stopped")
        return ""

    def for_removal(self) -> str:
        try:
            self._until(lambda service: not service.removed, "ended")
        except Refused as error:
            if error.status is Status.NOT_FOUND:
                return ""
            raise
        return f"{self.name} was applied again meanwhile. See `xce service show {self.name}`."

    def _until(self, is_over: Callable[[Service], bool], goal: str) -> Service:
        say = _sayer()

        def look(service: Service) -> bool:
            say(f"Instances: {counts_text(service.counts) or 'none'}")
            return is_over(service)

        found: Service = self.client._run(
            wait_for_service(self.name, look, self.timeout, goal, _POLL_MS)
        )
        return found


def _clause(text: str) -> str:
    return printable(text).rstrip(".")


def _sayer() -> Callable[[str], None]:
    last = ""

    def say(line: str) -> None:
        nonlocal last
        if line != last:
            print_notice(printable(line))
        last = line

    return say
