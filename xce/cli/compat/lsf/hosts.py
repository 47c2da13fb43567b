"""`bhosts`, `lshosts` and `lsload`."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from math import ceil

from xce.cli.compat.call import Call, Command
from xce.cli.compat.lookup import elements_of
from xce.cli.compat.lsf import job_fields
from xce.cli.compat.lsf.selection import hosts_named
from xce.cli.compat.lsf.tables import FORMAT_OPTIONS, Column, Table
from xce.cli.compat.options import Option, Options, refused
from xce.cli.render import print_line
from xce.client.site_results import Worker
from xce.model import limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted

Fields = dict[str, Callable[[Worker], object]]

_USAGE = "[OPTIONS] [HOST|GROUP]..."
_SHARED = (
    *FORMAT_OPTIONS,
    *refused("use `xce resources`", "-s"),
    *refused("to see which hosts suit a job, use `xce why`", "-R TEXT"),
)
_INDICES = ("r15s", "r1m", "r15m", "ut", "pg", "io", "ls", "it", "tmp", "swp", "mem")
_INDEX_FORMATS = {"r15s": ".1f", "r1m": ".1f", "r15m": ".1f", "ut": ".0%", "pg": ".1f"}
_SIZES = ("tmp", "swp", "mem")


def _workers(call: Call, words: list[str]) -> list[Worker]:
    return hosts_named(call, words) if words else call.client.workers()


def _size(size: float) -> str:
    mebibytes = size / limits.MIB
    return f"{mebibytes / 1024:.1f}G" if mebibytes >= 1024 else f"{mebibytes:.0f}M"


def _index_fields(call: Call) -> Fields:
    indices = {each.name: each.indices for each in call.client.load()}

    def text(name: str, worker: Worker) -> str | None:
        value = indices.get(worker.name, {}).get(name)
        if value is None or isinstance(value, str) or worker.state == "unavailable":
            return None
        return _size(value) if name in _SIZES else format(value, _INDEX_FORMATS.get(name, ".0f"))

    return {name.upper(): partial(text, name) for name in _INDICES}


def _batch_status(worker: Worker) -> str:
    if worker.state == "unavailable":
        return "unavail"
    if worker.state != "ok":
        return "closed_Adm"
    if worker.cpus_used >= worker.cpus or (
        worker.slots is not None and worker.slots_used >= worker.slots
    ):
        return "closed_Full"
    return "ok" if worker.takes_jobs else "closed_Busy"


def _bhosts(call: Call, options: Options, words: list[str]) -> int:
    workers = _workers(call, words)
    paused: Counter[tuple[str, str]] = Counter()
    for job in call.client.jobs():
        for each in elements_of(call.client, job, ("suspended",)):
            for host, count in job_fields.slots_by_host(each).items():
                paused[host, job_fields.stat(each)] += count

    def used(worker: Worker) -> int:
        # A job that is preempted has given up its CPUs.
        return max(ceil(worker.cpus_used), worker.slots_used, suspended(worker))

    def suspended(worker: Worker) -> int:
        return paused[worker.name, "SSUSP"] + paused[worker.name, "USUSP"]

    def status(worker: Worker) -> str:
        is_whole = options.last("-w", "-l", "-o")
        return _batch_status(worker) if is_whole else _batch_status(worker).partition("_")[0]

    fields: Fields = {
        "HOST_NAME": lambda worker: worker.name,
        "STATUS": status,
        "CPUF": lambda worker: f"{worker.cpu_factor:.2f}",
        "JL_U": lambda _: None,
        "MAX": lambda worker: (
            worker.cpus if worker.slots is None else min(worker.cpus, worker.slots)
        ),
        "NJOBS": used,
        "RUN": lambda worker: used(worker) - suspended(worker),
        "SSUSP": lambda worker: paused[worker.name, "SSUSP"],
        "USUSP": lambda worker: paused[worker.name, "USUSP"],
        "RSV": lambda _: 0,
        "NGPUS": lambda worker: worker.gpus,
        "NGPUS_ALLOC": lambda worker: worker.gpus_used,
        "COMMENTS": lambda worker: worker.reason,
    }
    counts = [Column("JL_U", -4, "JL/U")]
    counts += (Column(name, -6) for name in ("MAX", "NJOBS", "RUN", "SSUSP", "USUSP", "RSV"))
    if "-l" not in options:
        columns = [Column("HOST_NAME", 18), Column("STATUS", 15), *counts]
        Table(options, fields, columns, {"HNAME": "HOST_NAME"}).print_all(
            "bhosts", "HOSTS", workers
        )
        return 0
    load = Table(options, _index_fields(call), _index_columns(_INDICES))
    table = Table(options, fields, [Column("STATUS", 15), Column("CPUF", -6), *counts])
    for worker in workers:
        print_line(f"HOST  {worker.name}")
        table.print_all("bhosts", "HOSTS", [worker])
        print("\n CURRENT LOAD USED FOR SCHEDULING:")
        load.print_all("bhosts", "HOSTS", [worker])
        if worker.reason:
            print_line(f' ADMIN ACTION COMMENT: "{worker.reason}"')
        print()
    return 0


def _resources(worker: Worker) -> str:
    labels = (name if not value else f"{name}={value}" for name, value in worker.labels.items())
    held = (each.name for each in worker.resources if each.capacity or each.value)
    return f"({' '.join((*labels, *held))})"


def _lshosts(call: Call, options: Options, words: list[str]) -> int:
    fields: Fields = {
        "HOST_NAME": lambda worker: worker.name,
        "TYPE": lambda worker: worker.type,
        "MODEL": lambda worker: "_".join(worker.model.split()),
        "CPUF": lambda worker: f"{worker.cpu_factor:.1f}",
        "NCPUS": lambda worker: worker.cpus,
        "MAXMEM": lambda worker: _size(worker.mem),
        "MAXSWP": lambda _: None,  # The controllers don't tell it.
        "SERVER": lambda _: "Yes",
        "RESOURCES": _resources,
    }
    columns = [
        Column("HOST_NAME", 11),
        Column("TYPE", -12, "type"),
        Column("MODEL", -8, "model", "end"),
    ]
    columns += (
        Column(name.upper(), -6, name) for name in ("cpuf", "ncpus", "maxmem", "maxswp", "server")
    )
    table = Table(options, fields, [*columns, Column("RESOURCES")], {"HNAME": "HOST_NAME"})
    table.print_all("lshosts", "HOSTS", _workers(call, words))
    return 0


def _index_columns(names: tuple[str, ...]) -> list[Column]:
    return [Column(name.upper(), -5, name) for name in names]


def _lsload(call: Call, options: Options, words: list[str]) -> int:
    names = tuple(name for name in _INDICES if name != "io" or "-l" in options)
    if chosen := options.text("-I"):
        names = tuple(chosen.lower().split(":"))
        if unknown := set(names) - set(_INDICES):
            raise InvalidInput(f"-I: {quoted(min(unknown))} is none of {', '.join(_INDICES)}.")
    fields: Fields = {
        "HOST_NAME": lambda worker: worker.name,
        "STATUS": lambda worker: "unavail" if worker.state == "unavailable" else "ok",
        **_index_fields(call),
    }
    columns = [Column("HOST_NAME", 14), Column("STATUS", -7, "status"), *_index_columns(names)]
    # Here -l only adds columns.
    plain = Options(each for each in options.given if each.option.name != "-l")
    table = Table(plain, fields, columns, {"HNAME": "HOST_NAME"})
    table.print_all("lsload", "HOSTS", _workers(call, words))
    return 0


BHOSTS = Command(
    _USAGE,
    "List the hosts, and their slots that are in use.",
    (
        Option("-l", "", "Also their load, and why they are closed."),
        Option("-a -X", "", "All of them, one by one, as XCE always does."),
        *_SHARED,
    ),
    _bhosts,
)
LSHOSTS = Command(
    _USAGE,
    "List what the hosts have.",
    (*_SHARED, *refused("use `xce workers --json`", "-l", "-gpu")),
    _lshosts,
)
LSLOAD = Command(
    _USAGE,
    "List the hosts' load.",
    (Option("-l", "", "Every index."), Option("-I", "INDEX:...", "Only these."), *_SHARED),
    _lsload,
)
