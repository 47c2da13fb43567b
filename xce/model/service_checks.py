"""What a service or a cron entry must look like. The client checks, and `apply` checks again."""

import msgspec

from xce.model import limits
from xce.model.bounds import check_range, check_size
from xce.model.cron import CronDefinition
from xce.model.errors import InvalidInput
from xce.model.index_ranges import Indexes
from xce.model.jobs import JobSpec
from xce.model.services import NOT_STATED, ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.serving_checks import check_placeholders, check_ports_named
from xce.model.text import check_name, quoted
from xce.model.units import format_duration
from xce.model.validation import check_labels, check_spec

SHORTEST_DELAY_MS = 100
_BLANK = JobSpec()
# Each field, by the name that users know it under.
_FOR_NEITHER = {
    "after": "after",
    "hold": "hold",
    "key": "key",
    "begin_ms": "begin",
    "input": "input",
    "reservation": "reservation",
}
_FOR_NO_SERVICE = _FOR_NEITHER | {
    "array": "array",
    "retries": "retries",
    "retry_memory_percent": "retry_mem",
    "maximum_tasks": "tasks",
}


def check_service(definition: ServiceDefinition) -> None:
    _check_common(definition, "service", _FOR_NO_SERVICE)
    check_placeholders(definition.job)
    check_range("the number of instances", definition.instances, 0, limits.INSTANCES)
    check_rules(definition.rules)
    check_minimum(definition.rules, definition.instances)
    for link in definition.rules.links:
        check_ports_named(link.value.encode(), definition.job.ports)
    check_update_settings(definition.update)


def check_cron(definition: CronDefinition) -> None:
    """All but its schedule, which only `check_schedule` parses."""
    job = definition.job
    _check_common(definition, "cron entry", _FOR_NEITHER)
    check_range("the catch-up time in ms", definition.catch_up_ms, 0, limits.DURATION_MS)
    if job.array:
        size = len(Indexes(job.array))
        check_size("the array", size, limits.CRON_ELEMENTS, "elements", "submit it from the job")
    if any(each.limit for each in job.constraints):
        raise InvalidInput("only a service's constraint can have a limit: leave it out")


def _check_common(
    definition: ServiceDefinition | CronDefinition, kind: str, barred: dict[str, str]
) -> None:
    check_name(definition.name, kind)
    check_name(definition.environment, f"{kind}'s environment")
    size = len(msgspec.msgpack.encode(definition))
    check_size(f"the {kind}", size, limits.DEFINITION_BYTES, "bytes", "move some to a file")
    check_spec(definition.job)
    for field, shown in barred.items():
        if getattr(definition.job, field) != getattr(_BLANK, field):
            raise InvalidInput(f"a {kind} can't have `{shown}`: leave it out")


def check_rules(rules: ServiceRules) -> None:
    most_ms, first_ms = limits.DURATION_MS, rules.first_delay_ms
    check_range("the minimum", rules.minimum, NOT_STATED, limits.INSTANCES)
    check_range("the time until it is stable, in ms,", rules.stable_ms, SHORTEST_DELAY_MS, most_ms)
    check_range("the first restart delay in ms", first_ms, SHORTEST_DELAY_MS, most_ms)
    check_range("the longest restart delay in ms", rules.longest_delay_ms, 0, most_ms)
    if rules.longest_delay_ms < first_ms:
        raise InvalidInput(
            f"`first_delay` is {format_duration(first_ms)}, which is more than `longest_delay`, "
            f"{format_duration(rules.longest_delay_ms)}: raise that too"
        )
    check_size("the contact", len(rules.contact.encode()), limits.MESSAGE_BYTES, "bytes")
    check_labels("the service", "metadata", rules.metadata)
    check_size("the service", len(rules.links), limits.LINKS, "links", "use fewer")
    check_labels("the service", "links", rules.links)
    for link in rules.links:
        if not link.value.lower().startswith(("http://", "https://")):
            raise InvalidInput(f"the link {quoted(link.value)} must start with http:// or https://")
        # A view of the service has each link once for each instance, and must fit a frame.
        if not link.value.isascii() or link.value.count("{host}") > 1:
            raise InvalidInput(
                f"the link {quoted(link.value)} may have {{host}} once, and must have characters "
                "beyond ASCII percent-encoded"
            )


def check_minimum(rules: ServiceRules, instances: int) -> None:
    if 0 < instances <= rules.minimum:
        raise InvalidInput(
            f"a minimum of {rules.minimum} with {instances} instances would let none be updated "
            "or moved: have more instances than the minimum"
        )


def check_update_settings(settings: UpdateSettings) -> None:
    most_ms, most = limits.DURATION_MS, limits.INSTANCES
    check_range("the group size", settings.group_size, 1, most)
    check_range("the watch time in ms", settings.watch_ms, 0, most_ms)
    check_range("the start timeout in ms", settings.start_timeout_ms, SHORTEST_DELAY_MS, most_ms)
    check_range("the failures for each instance", settings.instance_failures, 0, limits.RETRIES)
    check_range("the failures in total", settings.total_failures, 0, most)
    check_range("the pulse interval in ms", settings.pulse_ms, 0, most_ms)
    check_instance_numbers(settings.only)


def check_instance_numbers(numbers: tuple[int, ...]) -> None:
    check_size("the list of instances", len(numbers), limits.INSTANCES, "numbers")
    for number in numbers:
        check_range("an instance's number", number, 0, limits.INSTANCES - 1)


def check_message(message: str) -> None:
    check_size("the message", len(message.encode()), limits.MESSAGE_BYTES, "bytes")
