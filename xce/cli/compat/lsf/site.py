"""`lsid`, `lsclusters` and `badmin`."""

import os
import time
from pathlib import Path

from xce.cli.compat.call import Call, Command
from xce.cli.compat.installing import LSF_FOLDER
from xce.cli.compat.lsf import values
from xce.cli.compat.lsf.conventions import PRODUCT
from xce.cli.compat.options import Option, Options, refused
from xce.cli.render import print_line
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_VERBS = "hopen, hclose, qopen, qclose, qact, qinact or showconf"


def _folder(call: Call) -> Path | None:
    folder = call.home / LSF_FOLDER if call.home else os.environ.get("LSF_ENVDIR")
    return Path(folder) if folder else None


def _names(call: Call) -> tuple[str, str]:
    """The cluster's and its primary's."""
    while True:
        call.client.queues()  # It waits for a primary, which a status does not.
        status = call.client.status()
        if status.cluster and status.primary:
            break
    # Snakemake opens a file below the name, and the commands may be older than the cluster.
    folder = _folder(call)
    known = sorted(each.name for each in folder.glob("lsbatch/*")) if folder else []
    return status.cluster if status.cluster in known or not known else known[0], status.primary


def _lsid(call: Call, options: Options, words: list[str]) -> int:
    cluster, primary = _names(call)
    for line in (PRODUCT, "", f"My cluster name is {cluster}", f"My master name is {primary}"):
        print_line(line)
    return 0


def _lsclusters(call: Call, options: Options, words: list[str]) -> int:
    cluster, primary = _names(call)
    if strange := [word for word in words if word != cluster]:
        raise InvalidInput(f"{quoted(strange[0])}: Unknown cluster. This one is {cluster}.")
    count = len(call.client.workers())
    print("CLUSTER_NAME   STATUS   MASTER_HOST      ADMIN    HOSTS  SERVERS")
    print_line(f"{cluster:<14} {'ok':<8} {primary:<16} {'-':<8} {count:>5} {count:>8}")
    return 0


def _badmin(call: Call, options: Options, words: list[str]) -> int:
    verb, *names = words or [""]
    if verb == "showconf":
        if names != ["mbd"]:
            raise InvalidInput("showconf is supported only for mbd. See `xce config show`.")
        _show_configuration(call)
    elif verb in ("hopen", "hclose"):
        for name in names or [os.uname().nodename]:
            if verb == "hopen":
                call.client.open_host(name)
            else:
                call.client.close_host(name, options.text("-C"))
            print_line(f"{verb[1:].title()} <{name}> ...... done")
    elif verb in ("qopen", "qclose", "qact", "qinact"):
        _switch_queues(call, verb, names, options.text("-C"))
    elif verb in ("reconfig", "mbdrestart", "ckconfig"):
        raise InvalidInput(
            f"{verb} is not supported: use `xce config check` and `xce config apply`."
        )
    else:
        raise InvalidInput(f"{quoted(verb)} is not supported. Use {_VERBS}.")
    return 0


def _switch_queues(call: Call, verb: str, names: list[str], reason: str | None) -> None:
    client = call.client
    if names in ([], ["all"]):
        names = [queue.name for queue in client.queues() if names or queue.default]
    act, outcome = {
        "qopen": (client.open_queue, "opened"),
        "qclose": (lambda name: client.close_queue(name, reason), "closed"),
        "qact": (client.activate_queue, "activated"),
        "qinact": (lambda name: client.inactivate_queue(name, reason), "inactivated"),
    }[verb]
    for name in names:
        act(name)
        print_line(f"Queue <{name}> is {outcome}")


def _show_configuration(call: Call) -> None:
    if (folder := _folder(call)) is None:
        raise InvalidInput("It names files of `xce compat install`. Run that, and source env.sh.")
    print(f"MBD configuration at {time.ctime()}")
    for key, value in (
        ("LSB_SHAREDIR", folder),
        ("LSF_CONFDIR", folder),
        ("LSF_ENVDIR", folder),
        ("LSF_UNIT_FOR_LIMITS", f"{values.site_unit(call) or 'M'}B"),
        ("LSB_JOB_MEMLIMIT", "Y"),
    ):
        print_line(f"    {key} = {value}")


LSID = Command("", "Name the cluster and its primary.", (), _lsid)
LSCLUSTERS = Command(
    "[-w] [CLUSTER]",
    "Show the cluster.",
    (
        Option("-w", "", "Cut no column short, as XCE never does."),
        *refused("use `xce status`", "-l"),
    ),
    _lsclusters,
)
BADMIN = Command(
    "hopen|hclose [HOST]... | qopen|qclose|qact|qinact [QUEUE|all]... | showconf mbd",
    "Open or close hosts and queues, or start or stop a queue's dispatching.",
    (Option("-C", "TEXT", "Why it is closed or inactive."),),
    _badmin,
)
