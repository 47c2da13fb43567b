"""The PartitionName lines of `slurm.conf`, which become queues."""

from xce.cli.importing.draft import NOBODY, Draft, Value
from xce.cli.importing.report import Fields, Setting
from xce.cli.importing.slurm.nodes import hosts
from xce.cli.importing.slurm.records import Records, duration, items
from xce.cli.importing.values import is_yes, whole_number
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_STATES: dict[str, dict[str, Value]] = {
    "UP": {},
    "DOWN": {"active": False},
    "DRAIN": {"open": False},
    "INACTIVE": {"open": False, "active": False},
}
_MODES = {"OFF": "never", "SUSPEND": "suspend", "REQUEUE": "requeue", "CANCEL": "requeue"}
_INHERITED = ("DISABLEROOTJOBS", "REQUEUEEXIT")
# With these values, Slurm does what XCE does anyway.
_AS_IN_XCE = {
    **dict.fromkeys(("ALLOWACCOUNTS", "ALLOWGROUPS", "ALLOWQOS", "ALLOCNODES"), ("ALL",)),
    **dict.fromkeys(("MAXNODES", "MAXCPUSPERNODE"), ("UNLIMITED", "INFINITE")),
    **dict.fromkeys(("OVERSUBSCRIBE", "SHARED", "HIDDEN", "EXCLUSIVEUSER", "REQRESV"), ("NO",)),
}


def convert_partitions(general: Fields, records: Records, draft: Draft) -> None:
    report = draft.report
    queues: dict[str, Fields] = {}
    inherited = {key: general[key] for key in _INHERITED if key in general}
    for fields in records["PARTITIONNAME"]:
        name = fields["PARTITIONNAME"]
        if draft.known("queues", name.value):
            report.drop_record(fields, name, "An earlier partition has this name.", "Rename one.")
            continue
        queue = draft.add_queue(name, priority=1, hosts=NOBODY)
        queues[queue] = fields
        for key, setting in (inherited | fields).items():
            with report.reading(setting):
                if setting.value.upper() in _AS_IN_XCE.get(key, ()):
                    report.settle(setting)
                    continue
                _convert_limit(queue, key, setting, fields, draft)
                for target, value in _values(key, setting, fields, draft).items():
                    draft.put(("queues", queue), target, value, setting)
        _convert_users(queue, inherited | fields, draft)
    _convert_default(queues, draft)
    _convert_preemption(queues, general, draft)


def _values(key: str, setting: Setting, fields: Fields, draft: Draft) -> dict[str, Value]:
    text = setting.value
    match key:
        case "NODES":
            return {"hosts": hosts(setting, draft) or NOBODY}
        case "MAXTIME":
            return {"max_time": duration(text)}
        case "DEFAULTTIME":
            return {"default_time": duration(text)}
        case "PRIORITYTIER":
            return {"priority": whole_number(text)}
        case "PRIORITY" if "PRIORITYTIER" not in fields:
            return {"priority": whole_number(text)}
        case "REQUEUEEXIT":
            codes: set[int] = set()
            for item in items(setting):
                first, _, last = item.partition("-")
                codes.update(range(whole_number(first), min(whole_number(last or first), 256) + 1))
            return {"requeue_exit_codes": sorted(codes)}
        case "STATE":
            if text.upper() not in _STATES:
                raise InvalidInput(f"{quoted(text)} is not one of {', '.join(_STATES)}.")
            draft.report.settle(setting)
            return _STATES[text.upper()]
    return {}


def _convert_limit(queue: str, key: str, setting: Setting, fields: Fields, draft: Draft) -> None:
    if key == "MAXCPUSPERNODE":
        cpus = whole_number(setting.value)
        path = draft.limit(f"{queue}-cpus", {"queues": [queue], "per": ["host"]}, setting)
        draft.put(path, "cpus", cpus, setting)
    elif key == "DENYACCOUNTS" and _restricts(fields.get("ALLOWACCOUNTS")):
        draft.report.drop(setting, "Slurm ignores it beside AllowAccounts.", "Nothing is needed.")
    elif key in ("ALLOWACCOUNTS", "DENYACCOUNTS") and items(setting):
        barred = [("!" if key == "ALLOWACCOUNTS" else "") + each for each in items(setting)]
        path = draft.limit(f"{queue}-accounts", {"queues": [queue], "projects": barred}, setting)
        draft.put(path, "jobs", 0, setting)
        draft.report.change(
            setting,
            "Accounts are now projects, which anyone may name, and a barred job waits for ever.",
            "To refuse jobs by who submits them, set the queue's `users`.",
        )


def _restricts(setting: Setting | None) -> bool:
    return setting is not None and setting.value.upper() not in ("", "ALL")


def _convert_users(queue: str, fields: Fields, draft: Draft) -> None:
    users: list[str] = []
    origins = []
    if (groups := fields.get("ALLOWGROUPS")) and _restricts(groups):
        users = ["root", *(draft.unix_group(each, groups) for each in items(groups))]
        origins.append(groups)
    for key in ("ROOTONLY", "DISABLEROOTJOBS"):
        if setting := fields.get(key):
            with draft.report.reading(setting):
                if is_yes(setting.value):
                    users = ["root"] if key == "ROOTONLY" else [*users, "!root"]
                    origins.append(setting)
                draft.report.settle(setting)
    if users:
        draft.put(("queues", queue), "users", users, *origins)


def _convert_default(queues: dict[str, Fields], draft: Draft) -> None:
    chosen = None
    for queue, fields in reversed(queues.items()):  # In Slurm the last one wins.
        if setting := fields.get("DEFAULT"):
            with draft.report.reading(setting):
                if not is_yes(setting.value):
                    draft.report.settle(setting)
                elif chosen:
                    draft.report.drop(setting, f"'{chosen}' is the default too.", "Choose one.")
                else:
                    chosen = queue
                    draft.put(("queues", queue), "default", True, setting)


def _convert_preemption(queues: dict[str, Fields], general: Fields, draft: Draft) -> None:
    report = draft.report
    kind, usual = general.get("PREEMPTTYPE"), general.get("PREEMPTMODE")
    plugin = kind.value.lower().removeprefix("preempt/") if kind else "none"
    if plugin == "none":
        modes = [usual, *(fields.get("PREEMPTMODE") for fields in queues.values())]
        report.settle(kind, *(mode for mode in modes if mode and mode.value.upper() == "OFF"))
    if not kind or plugin != "partition_prio":
        return
    for queue, fields in queues.items():
        draft.put(("queues", queue), "preempts", True, kind)
        draft.put(("queues", queue), "when_preempted", "never")
        if not (mode := fields.get("PREEMPTMODE") or usual):
            continue
        for word in (each.upper() for each in items(mode)):
            if word in _MODES:
                draft.put(("queues", queue), "when_preempted", _MODES[word], mode)
            if word == "CANCEL":
                why = "XCE requeues a preempted job, and does not cancel it."
                report.change(mode, why, "Make sure that these jobs can run twice.")
            elif word not in (*_MODES, "GANG"):
                report.drop(mode, f"{quoted(word)} is not one of {', '.join(_MODES)}.")
            elif word == "GANG":
                why = "GANG is left out. In XCE, jobs never take turns on a CPU."
                report.change(mode, why, "Nothing is needed to suspend and resume lower jobs.")
    report.settle(
        usual if queues and all("PREEMPTMODE" in each for each in queues.values()) else None
    )
