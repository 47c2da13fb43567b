"""`sinfo`: lists queues and their hosts."""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options, refused
from xce.cli.compat.slurm import columns, conventions, nodes, site, values
from xce.cli.compat.slurm.columns import Field, Format
from xce.cli.compat.slurm.job_table import CLUSTERS
from xce.cli.compat.slurm.nodes import Node, Partition
from xce.model import hostlists, limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted

# By the view, and whether it is long. P and N are as wide as their longest name.
_FORMATS = {
    ("", False): "%{P}P %.5a %.10l %.6D %.6t %N",
    ("", True): "%{P}P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N",
    ("--summarize", False): "%{P}P %.5a %.10l %.16F %N",
    ("--summarize", True): "%{P}P %.5a %.10l %.16F %N",
    ("--Node", False): "%{N}N %.6D %.{P}P %6t",
    ("--Node", True): "%{N}N %.6D %.{P}P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E",
    ("--list-reasons", False): "%20E %9u %19H %N",
    ("--list-reasons", True): "%20E %12U %19H %6t %N",
}
_SUMMED = {"NodeList", "Nodes", "NodeAI", "NodeAIOT", "CPUsState", "FreeMem", "CPUsLoad"}
_LEAST = {"CPUs", "Memory", "SocketCoreThread", "Sockets"}  # Unless the listing is exact.
_STATE_WORDS = {
    **{
        word.rstrip("*"): {state}
        for state, short in nodes.STATES.items()
        for word in (state, short)
    },
    "drain": {"draining", "drained"},
    "alloc": {"allocated", "mixed"},
    "no_respond": {"down*"},
    "all": set(nodes.STATES),
    **{word: set() for word in ("comp", "completing", "fail", "maint", "resv", "reserved", "unk")},
}

TABLE = [
    Option("--partition -p", "QUEUE,...", "Only these queues."),
    Option("--nodes -n", "HOSTS", "Only these hosts."),
    Option("--states -t", "STATE,...", "Only hosts that are idle, mix, alloc, drain or down."),
    Option("--dead -d", "", "Only those that are silent."),
    Option("--responding -r", "", "Only those that are not."),
    Option("--Node -N", "", "A row for each host in each queue."),
    Option("--summarize -s", "", "A row for each queue."),
    Option("--list-reasons -R", "", "Why hosts take no jobs."),
    Option("--long -l", "", "More columns."),
    Option("--exact -e", "", "Hosts of different sizes never share a row."),
    Option("--format -o", "FORMAT", "Columns, as in '%P %.6D'."),
    Option("--Format -O", "FIELD,...", "Columns, as in Partition,Nodes:.6."),
    Option("--sort -S", "FIELD,...", "By these letters, as in P,-D."),
    Option("--noheader -h", "", "No header."),
    Option("--all -a --hide --local --federation", "", "No queue is hidden or remote."),
    Option("--noconvert", "", "Sizes are in MiB, as always."),
    CLUSTERS,
    *refused("use `xce reservation list`", "--reservation -T"),
    *refused("use `xce top`", "--iterate -i SECONDS"),
    *refused("use `xce workers --json`", "--json", "--yaml", "--verbose -v"),
]
_VARIABLES = {"SINFO_FORMAT": "--format", "SINFO_PARTITION": "--partition", "SINFO_SORT": "--sort"}


class _Row(NamedTuple):
    partition: Partition
    nodes: list[Node]


def _of_first(read: Callable[[Node], object]) -> Callable[[_Row], object]:
    return lambda row: str(read(row.nodes[0])) if row.nodes else "n/a"


def _least(letter: str, name: str, title: str, read: Callable[[Node], int]) -> Field[_Row]:
    def text(row: _Row) -> str:
        amounts = set(map(read, row.nodes)) or {0}
        return f"{min(amounts)}{'+' * (len(amounts) > 1)}"

    return Field(letter, name, title, text, lambda row: min(map(read, row.nodes), default=0))


def _span(read: Callable[[Node], object]) -> Callable[[_Row], str]:
    def text(row: _Row) -> str:
        known = sorted({str(read(node)) for node in row.nodes} - {"N/A"}, key=float)
        return "-".join(dict.fromkeys(known[:1] + known[-1:])) or "N/A"

    return text


def _node_counts(row: _Row, kinds: int = 4) -> str:
    states = [node.state for node in row.nodes]
    busy = sum(map(states.count, ("mixed", "allocated", "draining")))
    counts = busy, states.count("idle"), len(states) - busy - states.count("idle"), len(states)
    return "/".join(map(str, counts[:kinds]))


def _cpu_counts(row: _Row) -> str:
    return "/".join(str(sum(node.cpu_counts[kind] for node in row.nodes)) for kind in range(4))


def _duration(length_ms: int | None, otherwise: str) -> str:
    return values.format_brief_duration(length_ms // 1000) if length_ms else otherwise


def _who(node: Node) -> str:
    signed = re.match(r"[a-z ]+ by ([^\s:]+)", node.worker.reason)
    return signed[1] if signed else "Unknown"


def _since(node: Node) -> str:
    return values.format_moment(None if node.worker.state == "ok" else node.worker.since)


def _names(row: _Row) -> str:
    return hostlists.compress(
        sorted((node.worker.name for node in row.nodes), key=nodes.name_order)
    )


_FIELDS: list[Field[_Row]] = [
    Field(
        "P",
        "Partition",
        "PARTITION",
        lambda row: row.partition.queue.name + "*" * row.partition.queue.default,
    ),
    Field("R", "PartitionName", "PARTITION", lambda row: row.partition.queue.name),
    Field("a", "Available", "AVAIL", lambda row: row.partition.state),
    Field(
        "l", "Time", "TIMELIMIT", lambda row: _duration(row.partition.queue.max_time_ms, "infinite")
    ),
    Field(
        "L",
        "DefaultTime",
        "DEFAULTTIME",
        lambda row: _duration(row.partition.default_time_ms, "n/a"),
    ),
    Field("p", "PriorityTier", "PRIO_TIER", lambda row: row.partition.queue.priority),
    Field("s", "Size", "JOB_SIZE", lambda row: "1-infinite"),
    Field("r", "Root", "ROOT", lambda row: "no"),
    Field("h", "OverSubscribe", "OVERSUBSCRIBE", lambda row: "NO"),
    Field("g", "Groups", "GROUPS", lambda row: row.partition.users or "all"),
    Field("N", "NodeList", "NODELIST", _names, lambda row: nodes.name_order(_names(row))),
    Field("D", "Nodes", "NODES", lambda row: len(row.nodes)),
    Field("A", "NodeAI", "NODES(A/I)", partial(_node_counts, kinds=2)),
    Field("F", "NodeAIOT", "NODES(A/I/O/T)", _node_counts),
    Field("C", "CPUsState", "CPUS(A/I/O/T)", _cpu_counts),
    Field("n", "NodeHost", "HOSTNAMES", _of_first(lambda node: node.worker.name)),
    Field("o", "NodeAddr", "NODE_ADDR", _of_first(lambda node: node.worker.address)),
    Field("T", "StateLong", "STATE", _of_first(lambda node: node.state)),
    Field("t", "StateCompact", "STATE", _of_first(lambda node: nodes.STATES[node.state])),
    Field("E", "Reason", "REASON", _of_first(lambda node: node.worker.reason or "none")),
    Field("H", "TimeStamp", "TIMESTAMP", _of_first(_since)),
    Field("u", "User", "USER", _of_first(_who)),
    Field("U", "UserLong", "USER", _of_first(_who)),
    Field("f", "Features", "AVAIL_FEATURES", _of_first(lambda node: node.features)),
    Field("b", "features_act", "ACTIVE_FEATURES", _of_first(lambda node: node.features)),
    Field("G", "Gres", "GRES", _of_first(lambda node: node.gres)),
    Field("", "GresUsed", "GRES_USED", _of_first(lambda node: f"gpu:{node.worker.gpus_used}")),
    Field("", "AllocMem", "ALLOCMEM", _of_first(lambda node: node.worker.mem_used // limits.MIB)),
    _least("c", "CPUs", "CPUS", lambda node: node.worker.cpus),
    _least("m", "Memory", "MEMORY", lambda node: node.memory),
    Field("e", "FreeMem", "FREE_MEM", _span(lambda node: node.free_memory)),
    Field("O", "CPUsLoad", "CPU_LOAD", _span(lambda node: node.cpu_load)),
    # XCE counts only CPUs. Slurm too takes each for a socket when it is told no more.
    _least("X", "Sockets", "SOCKETS", lambda node: node.worker.cpus),
    _least("Y", "Cores", "CORES", lambda node: 1),
    _least("Z", "Threads", "THREADS", lambda node: 1),
    Field("z", "SocketCoreThread", "S:C:T", _of_first(lambda node: f"{node.worker.cpus}:1:1")),
    _least("d", "Disk", "TMP_DISK", lambda node: 0),
    _least("w", "Weight", "WEIGHT", lambda node: 1),
]


def _states(text: str) -> set[str]:
    words = values.items(text.lower())
    if unknown := [word for word in words if word not in _STATE_WORDS]:
        raise InvalidInput(
            f"{quoted(unknown[0])} is not a node's state. Use idle, mix, alloc, drain or down."
        )
    return {state for word in words for state in _STATE_WORDS[word]}


def _single_rows(options: Options, partitions: list[Partition]) -> list[_Row]:
    queues, names = (
        values.items(options.text("--partition")),
        options.read("--nodes", site.hosts_in),
    )
    states = set(nodes.STATES)
    if values.items(options.text("--states")):
        states = options.read("--states", _states) or set()
    if "--list-reasons" in options:
        states &= {"down*", "draining", "drained"}
    if "--dead" in options:
        states &= {"down*"}
    if "--responding" in options:
        states -= {"down*"}
    wanted = set(names or ())
    rows: list[_Row] = []
    for partition in partitions:
        if queues and partition.queue.name not in queues:
            continue
        its = [
            node
            for node in partition.nodes
            if node.state in states and (not wanted or node.worker.name in wanted)
        ]
        its.sort(key=lambda node: list(nodes.STATES).index(node.state))
        rows += [_Row(partition, [node]) for node in its] or [_Row(partition, [])]
    return rows


def _merged(options: Options, form: Format[_Row], rows: list[_Row]) -> list[_Row]:
    """Hosts share a row if it would say the same of each."""
    by_node = "--Node" in options
    loose = _SUMMED if "--exact" in options else _SUMMED | _LEAST
    fields = [column.field for column in form.columns if column.field.name not in loose]
    shows_queues = any(field.title == "PARTITION" for field in fields) and not by_node
    groups: dict[object, tuple[Partition, dict[str, Node]]] = {}
    for row in rows:
        if row.nodes or shows_queues:
            apart = (_names(row), row.partition.queue.name) if by_node else ()
            key = (apart, *(field.read(row) for field in fields))
            members = groups.setdefault(key, (row.partition, {}))[1]
            members.update((node.worker.name, node) for node in row.nodes)
    merged = [_Row(partition, list(members.values())) for partition, members in groups.values()]
    return sorted(merged, key=lambda row: nodes.name_order(_names(row))) if by_node else merged


def _format(options: Options, rows: list[_Row]) -> Format[_Row]:
    given = options.last("--format", "--Format")
    view = options.last("--summarize", "--Node", "--list-reasons")
    if given and not (given.where and (view or "--long" in options)):
        return columns.given_format(_FIELDS, given)
    widths = {
        "P": max([9, *(len(str(_FIELDS[0].read(row))) for row in rows)]),
        "N": max([9, *(len(_names(row)) for row in rows)]),
    }
    text = _FORMATS[view.option.name if view else "", "--long" in options]
    return columns.short_format(_FIELDS, text.format(**widths))


def _run(call: Call, typed: Options, operands: list[str]) -> int:
    conventions.expect_no_operands(operands)
    options = conventions.with_environment(typed, TABLE, _VARIABLES, call.warn)
    site.check_cluster(call.client, options)
    rows = _single_rows(options, nodes.survey(call.client)[1])
    form = _format(options, rows)
    rows = _merged(options, form, rows)
    options.read("--sort", partial(columns.sort, _FIELDS, rows))
    has_header = "--noheader" not in options
    if has_header and "--long" in options:
        print(time.asctime())
    form.print(rows, has_header=has_header)
    return 0


SINFO = Command("[OPTION]...", "List queues and their hosts.", TABLE, _run)
