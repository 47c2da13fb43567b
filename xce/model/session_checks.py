"""What sessions' requests must look like. The primary checks first, and `apply` checks again."""

import math
import re

from xce.model import leases, limits, offers, providers, reservations, sessions
from xce.model.bounds import check_range, check_size
from xce.model.claims import CPU, GPU, MEMORY
from xce.model.config_entries import HIGHEST_WEIGHT, LOWEST_WEIGHT
from xce.model.errors import InvalidInput
from xce.model.jobs import JobSpec
from xce.model.leases import JOURNAL, Node
from xce.model.offers import DISK, OfferStep, StepKind
from xce.model.providers import Template
from xce.model.sessions import SessionKind
from xce.model.text import check_name, quoted
from xce.model.tiers import Tier
from xce.model.tokens import check_user
from xce.model.validation import check_labels, check_spec, check_worker
from xce.model.values import Amount
from xce.model.workers import HostFacts

RESERVABLE = (CPU, MEMORY, GPU)
_VOLUME_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")
_NOT_FOR_TASKS = {
    "array": "an array",
    "after": "a dependency",
    "hold": "a hold",
    "begin_ms": "a begin time",
    "retries": "retries",
    "retry_memory_percent": "retries",
    "key": "a key",
    "require": "a requirement",
    "queue": "a queue of its own",
    "project": "a project of its own",
    "reservation": "a reservation",
    "dedicated": "dedicated hosts",
    "remote": "an executor's options",
}
_TEXTS = ("queue", "project", "host", "user", "role", "task", "key", "pool")


def check_request(request: object) -> None:
    for field in _TEXTS:
        if isinstance(text := getattr(request, field, ""), str):
            check_size(f"the {field}", len(text), limits.KEY_CHARACTERS, "characters")
    match request:
        case sessions.OpenSession(terms):
            _check_terms(terms)
        case (
            sessions.ControlSession(names=names) | reservations.ReleaseReservations(resources=names)
        ):
            _check_names(names)
        case sessions.SendMessage(data):
            check_size("the message", len(data), limits.TASK_MESSAGE_BYTES, "bytes")
        case reservations.Reserve():
            _check_reserve(request)
        case reservations.RenewReservation():
            check_range("the time to live in ms", request.ttl_ms, 0, limits.DURATION_MS)
        case offers.AnswerOffers():
            _check_answer(request)
        case offers.ChangeRole(role):
            check_role(role)
        case offers.ActForRole():
            check_user(request.user or request.role)
            check_step(request.step)
        case leases.DescribeSite():
            _check_site(request)
        case leases.EndLeases():
            _check_ends(request.ends)
        case providers.DescribeSupply():
            check_supply(request.supply)
        case providers.ReportHost():
            check_size("the problem", len(request.problem), limits.REASON_CHARACTERS, "characters")


def _check_names(names: tuple[str, ...]) -> None:
    check_size("the request", len(names), limits.RESOURCES_PER_ASK, "names", "send fewer at once")
    check_size("a name", max(map(len, names), default=0), limits.KEY_CHARACTERS, "characters")


def _check_terms(terms: sessions.Terms) -> None:
    is_provider = terms.kind is SessionKind.PROVIDER
    longest = limits.NAME_CHARACTERS if is_provider else limits.HOST_NAME_CHARACTERS // 2
    check_name(terms.name, "session", longest)
    check_request(terms)
    check_labels("the framework", "tolerations", terms.tolerations)
    check_size("the project's name", len(terms.project), limits.NAME_CHARACTERS, "characters")
    if bool(terms.host) != (terms.kind is SessionKind.WATCHER):
        raise InvalidInput("a watcher names the host that it watches, and no other session does")
    of_frameworks = (terms.role, terms.queue, terms.project, terms.revocable, terms.tolerations)
    if terms.kind is not SessionKind.FRAMEWORK and any(of_frameworks):
        raise InvalidInput(
            "a role, a queue, a project, tolerations and revocable resources are for a framework: "
            "leave them out"
        )


def _check_reserve(request: reservations.Reserve) -> None:
    resources = request.resources
    check_range(
        "the number of resources in one request", len(resources), 1, limits.RESOURCES_PER_ASK
    )
    check_range("the patience in ms", request.patience_ms, 0, limits.DURATION_MS)
    _check_names(tuple(each.name for each in resources))
    _check_names(tuple(each.host for each in resources))
    sizes = {(each.millicpus, each.memory_bytes, each.gpus) for each in resources}
    check_size("the request", len(sizes), limits.SIZES_PER_ASK, "sizes of resource", "use fewer")
    for millicpus, memory_bytes, gpus in sorted(sizes):
        check_spec(
            JobSpec(
                (b"true",),
                project=request.project,
                priority=request.priority,
                millicpus=millicpus,
                memory_bytes=memory_bytes,
                time_limit_ms=request.ttl_ms,
                gpus=gpus,
                tolerations=request.tolerations,
                begin_ms=request.begin_ms,
            )
        )
    if request.user:
        check_user(request.user)
    if request.tier is Tier.REVOCABLE:
        raise InvalidInput("a reservation can't be revocable: choose another tier")
    if any(each.is_strict and not each.host for each in resources):
        raise InvalidInput("a resource that must have a host names it: give the host")
    if any("\0" in each.name for each in resources):
        raise InvalidInput("a resource's name can't hold a NUL byte: remove it")


def check_amounts(what: str, amounts: tuple[Amount, ...], names: tuple[str, ...] = ()) -> None:
    check_size(what, len(amounts), limits.LABELS, "amounts", "use fewer")
    for each in amounts:
        if len(each.name) > limits.NAME_CHARACTERS or (names and each.name not in names):
            hint = f": use {', '.join(names)}" if names else ": shorten the name"
            raise InvalidInput(f"{what} can't have {quoted(each.name)}{hint}")
        check_range(f"the amount of {quoted(each.name)}", each.amount, 0, limits.MEMORY_BYTES)
    if len({each.name for each in amounts}) < len(amounts):
        raise InvalidInput(f"{what} names a resource twice: give each once")


def check_role(role: offers.FrameworkRole) -> None:
    check_user(role.name)
    if not (math.isfinite(role.weight) and LOWEST_WEIGHT <= role.weight <= HIGHEST_WEIGHT):
        raise InvalidInput(f"a role's weight must be from {LOWEST_WEIGHT} to {HIGHEST_WEIGHT}")
    check_amounts("a guarantee", role.guarantee, RESERVABLE)
    check_size("the role", len(role.users), limits.LABELS, "users", "use a group")
    for user in role.users:
        check_user(user)


def _check_answer(request: offers.AnswerOffers) -> None:
    check_range("the number of offers", len(request.offers), 1, limits.IDS_PER_REQUEST)
    check_size("the answer", len(request.steps), limits.STEPS_PER_ANSWER, "steps", "send fewer")
    check_range("the filter in ms", request.filter_ms, 0, limits.DURATION_MS)
    for step in request.steps:
        check_step(step)


def check_volume_name(name: str) -> None:
    if not _VOLUME_NAME.fullmatch(name):
        raise InvalidInput(
            f"{quoted(name)} can't name a volume: use up to 32 lower-case letters, digits and "
            "underscores, and a letter first"
        )


def check_step(step: OfferStep) -> None:
    if step.kind in (StepKind.RESERVE, StepKind.UNRESERVE):
        check_amounts("a role's reservation", step.amounts, RESERVABLE)
        if not any(each.amount for each in step.amounts):
            raise InvalidInput("the step names no amount: give CPUs, memory or GPUs")
    elif step.kind is not StepKind.LAUNCH:
        check_volume_name(step.name)
        check_amounts("a volume", step.amounts, (DISK,))
    elif step.spec is None:
        raise InvalidInput("the task has nothing to run: give a program, a shell line or a script")
    else:
        _check_task(step, step.spec)


def _check_task(step: OfferStep, spec: JobSpec) -> None:
    check_name(step.name, "task", limits.KEY_CHARACTERS)
    check_spec(spec)
    check_size("the task", len(step.volumes), limits.PORTS, "volumes", "use fewer")
    for name in step.volumes:
        check_volume_name(name)
    refused = [what for field, what in _NOT_FOR_TASKS.items() if getattr(spec, field)]
    refused += ["several tasks"] * (spec.maximum_tasks > 1)
    refused += ["a tier, on reserved resources"] * bool(spec.tier and step.is_reserved)
    if refused:
        raise InvalidInput(f"a framework's task can't have {refused[0]}: leave that out")


def facts_of_node(node: Node) -> HostFacts:
    """Of a part of a CPU, only the whole ones count."""
    amounts = {each.name: each.amount for each in node.allocatable}
    return HostFacts(
        amounts.pop(CPU, 0) // 1000,
        amounts.pop(MEMORY, 0),
        gpus=amounts.pop(GPU, 0),
        labels=node.labels,
        taints=node.taints,
        resources=tuple(Amount(*each) for each in sorted(amounts.items())),
    )


def _check_site(site: leases.DescribeSite) -> None:
    check_name(site.pool, "pool")
    check_size("the executor", len(site.nodes), limits.NODES, "nodes", "run several executors")
    check_size("the report", len(site.held), limits.QUEUES, "queues", "send fewer")
    check_amounts("the smallest job", site.smallest, RESERVABLE)
    if len({node.name for node in site.nodes}) < len(site.nodes):
        raise InvalidInput("the report names a node twice: give each once")
    for node in site.nodes:
        check_name(node.name, "node", limits.HOST_NAME_CHARACTERS // 2)
        check_amounts("a node", node.allocatable)
        check_amounts("a node", node.available)
        check_worker(node.name, JOURNAL, facts_of_node(node))
    for holding in site.held:
        check_size("a queue's name", len(holding.queue), limits.NAME_CHARACTERS, "characters")
        check_amounts("a queue's holding", holding.amounts, RESERVABLE)


def _check_ends(ends: tuple[leases.LeaseEnd, ...]) -> None:
    check_range("the number of leases in one request", len(ends), 1, limits.LEASES_PER_REQUEST)
    for end in ends:
        check_range("an exit code", end.exit_code, 0, 255)
        check_size("a lease's detail", len(end.detail), limits.REASON_CHARACTERS, "characters")
        check_labels("the lease", "labels to avoid", end.avoid)


def facts_of_template(template: Template) -> HostFacts:
    return HostFacts(
        template.cpus,
        template.memory_bytes,
        gpus=template.gpus,
        labels=template.labels,
        taints=template.taints,
        resources=template.resources,
        user=template.user,
        first_port=1,
        port_count=limits.PORTS * limits.INSTANCES,  # A template does not say, and few run out.
    )


def check_supply(supply: providers.Supply) -> None:
    check_range("the number of templates", len(supply.templates), 1, limits.TEMPLATES)
    check_range("the most hosts", supply.maximum, 0, limits.PROVIDED_HOSTS)
    check_range("the fewest hosts", supply.minimum, 0, supply.maximum)
    check_range("the idle time in ms", supply.idle_ms, 100, limits.DURATION_MS)
    check_range("the time to join in ms", supply.join_ms, 100, limits.DURATION_MS)
    if len({each.name for each in supply.templates}) < len(supply.templates):
        raise InvalidInput("two templates have one name: rename one of them")
    for template in supply.templates:
        check_name(template.name, "template")
        check_range("a template's number of CPUs", template.cpus, 1, limits.MILLICPUS // 1000)
        check_worker(template.name, "", facts_of_template(template))
