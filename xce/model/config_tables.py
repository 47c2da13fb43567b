"""The named tables of `cluster.toml`: groups, queues, hosts, limits and checkpoint methods."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from xce.model import limits
from xce.model.config_entries import Entries
from xce.model.config_expressions import Expressions
from xce.model.config_keys import (
    HOST_KEYS,
    LIMIT_KEYS,
    METHOD_KEYS,
    QUEUE_KEYS,
    as_fields,
    named_tables,
    read_keys,
)
from xce.model.config_resources import Catalogue
from xce.model.config_values import MEMBERS, plain_name, read_pattern, read_words
from xce.model.errors import InvalidInput
from xce.model.groups import EVERYONE
from xce.model.site import CheckpointMethod, Group, HostRule, Limit, Queue
from xce.model.toml_text import Table
from xce.model.units import format_duration

GROUPS = 1000  # Of users, and as many of hosts.
HOST_RULES = 2000
LIMITS = 1000
METHODS = 64


def read_groups(table: Table) -> tuple[Group, ...]:
    return Entries(_group_name, _group, lambda _: None, GROUPS, keeps_order=True).read_table(table)


def read_queues(table: Table, expressions: Expressions) -> tuple[Queue, ...]:
    read_name = partial(plain_name, what="queue")
    queues = {  # By lower-case name.
        name.lower(): _queue(name, each, expressions)
        for name, each in named_tables(table, "queue", limits.QUEUES, read_name, "queues.normal")
    } or {"normal": Queue("normal")}

    marked = [queue.name for queue in queues.values() if queue.default]
    if len(marked) > 1:
        raise table.error(
            marked[1],
            f"queues '{marked[0]}' and '{marked[1]}' are both the default. "
            "Keep `default = true` in one of them.",
        )
    if not marked:
        chosen = next(iter(queues)) if len(queues) == 1 else "normal"
        if chosen not in queues:
            raise table.error(
                next(iter(table.values)),
                "no queue is the default. Add `default = true` to one of them.",
            )
        queues[chosen] = replace(queues[chosen], default=True)
    return tuple(queues.values())


def read_host_rules(
    table: Table, expressions: Expressions, catalogue: Catalogue
) -> tuple[HostRule, ...]:
    rules = []
    for hosts, each in named_tables(table, "host rule", HOST_RULES, _hosts, 'hosts."node*"'):
        values = expressions.read_keys(each, HOST_KEYS)
        readings = []
        for name, value in values.pop("resources", ()):
            with each.table("resources").blaming(name):
                readings.append(catalogue.host_value(name, value))
        rules.append(HostRule(hosts, resources=tuple(readings), **as_fields(values, HOST_KEYS)))
    return tuple(rules)


def read_limits(table: Table) -> tuple[Limit, ...]:
    found = []
    read_name = partial(plain_name, what="limit")
    for name, each in named_tables(table, "limit", LIMITS, read_name, "limits.per_user"):
        values = read_keys(each, LIMIT_KEYS)
        cap_keys = [key for key in values if LIMIT_KEYS[key].field == "caps"]
        caps = tuple(cap for key in cap_keys for cap in values.pop(key))
        if not caps:
            raise table.error(
                name, f"limit '{name}' caps nothing. Add cpus, mem, gpus, slots, jobs or resources."
            )
        scopes: dict[str, Any] = dict.fromkeys(values.pop("per", ()), True)
        found.append(Limit(name, caps, **scopes, **as_fields(values, LIMIT_KEYS)))
    return tuple(found)


def read_methods(table: Table) -> tuple[CheckpointMethod, ...]:
    read_name = partial(plain_name, what="checkpoint method")
    tables = named_tables(table, "checkpoint method", METHODS, read_name, "checkpoint_methods.own")
    return tuple(
        CheckpointMethod(name, **as_fields(read_keys(each, METHOD_KEYS), METHOD_KEYS))
        for name, each in tables
    )


def _group_name(written: str) -> str:
    if written.lower() == EVERYONE:
        raise InvalidInput(f"'{EVERYONE}' already means everyone. Give the group another name.")
    return plain_name(written, "group")


def _group(name: str, members: object) -> Group:
    if isinstance(members, dict):
        raise InvalidInput(f'a group is a key with a list, such as {name} = ["a", "b"].')
    return Group(name, MEMBERS.read(members))


def _hosts(written: str) -> str:
    if len(read_words(written)) > 1 or written.lstrip().startswith(("!", "~")):
        raise InvalidInput("a rule is for one name, glob or group. Make a [host_groups] entry.")
    return read_pattern(written)


def _queue(name: str, table: Table, expressions: Expressions) -> Queue:
    queue = Queue(name, **as_fields(expressions.read_keys(table, QUEUE_KEYS), QUEUE_KEYS))
    if 0 < queue.max_time_ms < queue.default_time_ms:
        raise table.error(
            "default_time",
            f"default_time ({format_duration(queue.default_time_ms)}) is above max_time "
            f"({format_duration(queue.max_time_ms)}). Lower it, or raise max_time.",
        )
    if not queue.pools:
        raise table.error("pools", "a queue with no pools has no hosts. Name one, or drop the key.")
    if both := set(queue.requeue_exit_codes) & set(queue.requeue_elsewhere_exit_codes):
        raise table.error(
            "requeue_elsewhere_exit_codes",
            f"exit code {min(both)} is in requeue_exit_codes too. Keep it in one of the lists.",
        )
    return queue
