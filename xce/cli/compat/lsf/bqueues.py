"""`bqueues`."""

from collections.abc import Callable

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lookup import hosts_of_queue, queue_named, settings_of
from xce.cli.compat.lsf.selection import hosts_named
from xce.cli.compat.lsf.tables import FORMAT_OPTIONS, Column, Table
from xce.cli.compat.options import Option, Options
from xce.cli.render import print_line
from xce.client.site_results import Queue
from xce.model.config import Settings
from xce.model.groups import EVERYONE, Groups

_COUNTS = ("MAX", "JL/U", "JL/P", "JL/H", "NJOBS", "PEND", "RUN", "SUSP")
_USUAL = (
    Column("QUEUE_NAME", 15),
    Column("PRIORITY", -4, "PRIO"),
    Column("STATUS", 14),
    *(Column(name.replace("/", "_"), -max(4, len(name)), name) for name in _COUNTS),
)


def _fields(settings: Settings) -> dict[str, Callable[[Queue], object]]:
    def slots(*per: str) -> Callable[[Queue], int | None]:
        return lambda queue: _slot_limit(settings, queue.name, set(per))

    return {
        "QUEUE_NAME": lambda queue: queue.name,
        "DESCRIPTION": lambda queue: queue.description,
        "PRIORITY": lambda queue: queue.priority,
        "STATUS": lambda queue: (
            f"{'Open' if queue.open else 'Closed'}:{'Active' if queue.active else 'Inact'}"
        ),
        "MAX": slots(),
        "JL_U": slots("user"),
        "JL_P": lambda _: None,
        "JL_H": slots("host"),
        "NJOBS": lambda queue: queue.pending + queue.held + queue.running,
        "PEND": lambda queue: queue.pending + queue.held,
        "RUN": lambda queue: queue.running - queue.suspended,
        "SUSP": lambda queue: queue.suspended,
        "MAX_RUNLIMIT": lambda queue: queue.max_time_ms and f"{queue.max_time_ms / 60_000:.1f}",
    }


def _slot_limit(settings: Settings, queue: str, per: set[str]) -> int | None:
    """The tightest of those that hold for all of its jobs, and for no other queue's with them."""
    amounts = [
        cap.amount
        for limit in settings.limits
        if limit.queues == (queue,) or (limit.per_queue and Groups().admits(limit.queues, queue))
        if not (limit.users or limit.projects or limit.hosts or limit.per_project)
        if (limit.per_user, limit.per_host) == ("user" in per, "host" in per)
        for cap in limit.caps
        if cap.resource == "slots" and not cap.percent
    ]
    return min(amounts, default=None)


def _bqueues(call: Call, options: Options, words: list[str]) -> int:
    settings = settings_of(call.client)
    rules = [queue_named(settings, name) for name in words] or list(settings.queues)
    if (user := options.text("-u") or EVERYONE) != EVERYONE:
        rules = [each for each in rules if Groups(settings.user_groups).admits(each.users, user)]
    if (host := options.text("-m") or EVERYONE) != EVERYONE:
        workers = hosts_named(call, host.split())
        rules = [each for each in rules if hosts_of_queue(settings, each, workers)]
    by_name = {each.name: each for each in rules}
    queues = [queue for queue in call.client.queues() if queue.name in by_name]
    queues.sort(key=lambda queue: -queue.priority)
    table = Table(options, _fields(settings), _USUAL, {"QNAME": "QUEUE_NAME", "PRIO": "PRIORITY"})
    if "-l" not in options:
        table.print_all("bqueues", "QUEUES", queues)
        return 0
    for queue in queues:
        rule, is_default = by_name[queue.name], "  This is the default queue." * queue.default
        print_line("")
        print_line(f"QUEUE: {queue.name}")
        print_line(f"  -- {queue.description or 'No description provided.'}{is_default}")
        print("\nPARAMETERS/STATISTICS")
        table.print_all("bqueues", "QUEUES", [queue])
        if queue.max_time_ms:
            print(f"\nMAXIMUM LIMITS:\n RUNLIMIT\n {queue.max_time_ms / 60_000:.1f} min")
        print()
        for label, value in (
            ("USERS", " ".join(rule.users) or EVERYONE),
            ("HOSTS", " ".join(rule.hosts) or EVERYONE),
            ("RES_REQ", rule.require),
            ("RUN_WINDOW", rule.run_window and rule.run_window.text),
            ("DISPATCH_WINDOW", rule.dispatch_window and rule.dispatch_window.text),
            ("ADMIN ACTION COMMENT", queue.reason),
        ):
            if value:
                print_line(f"{label}: {value}")
    return 0


BQUEUES = Command(
    "[OPTIONS] [QUEUE]...",
    "List the queues. The counts are of jobs, and the limits of slots.",
    (
        Option("-l", "", "All about each."),
        Option("-u", "USER", "Only those that this user may submit to."),
        Option("-m", "HOST", "Only those that use this host or host group."),
        *FORMAT_OPTIONS,
    ),
    _bqueues,
)
