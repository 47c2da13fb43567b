"""`lsb.queues`."""

import re
from collections import defaultdict

from xce.cli.importing.draft import Draft, Value
from xce.cli.importing.lsf import members
from xce.cli.importing.lsf.limits import cap_slots
from xce.cli.importing.lsf.parameters import Parameters, seconds, window
from xce.cli.importing.lsf.requirements import requirement, thresholds
from xce.cli.importing.lsf.sections import Records, named
from xce.cli.importing.report import Fields, Setting
from xce.cli.importing.values import is_yes, whole_number
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_LOWEST_PRIORITY = 1  # LSF's default.
_TEXTS = {"DESCRIPTION": "description", "PRE_EXEC": "pre_exec", "POST_EXEC": "post_exec"}
_SLOT_LIMITS = {
    "QJOB_LIMIT": (),
    "UJOB_LIMIT": ("user",),
    "HJOB_LIMIT": ("host",),
    "PJOB_LIMIT": (),
}
_INHERITED = ("JOB_ACCEPT_INTERVAL", "MAX_USER_PRIORITY", "NEW_JOB_SCHED_DELAY")
_PREEMPTION = re.compile(r"(PREEMPTIVE|PREEMPTABLE)\s*+(?:\[([^\[\]]*+)\])?\s*+", re.I)


def convert_queues(records: Records, parameters: Parameters, draft: Draft) -> None:
    report = draft.report
    queues: dict[str, Fields] = {}
    inherited = {key: parameters.fields[key] for key in _INHERITED if key in parameters.fields}
    for name, fields in named(records, "queue", report):
        if draft.known("queues", name.value):
            report.drop_record(fields, name, "An earlier queue has this name.", "Rename one.")
            continue
        queue = draft.add_queue(name, priority=_LOWEST_PRIORITY)
        queues[queue] = fields
        for key, setting in (inherited | fields).items():
            with report.reading(setting):
                if key in _SLOT_LIMITS:
                    cap_slots(setting, queue, {"queues": [queue], "per": _SLOT_LIMITS[key]}, draft)
                for target, value in _values(key, setting, parameters, draft).items():
                    draft.put(("queues", queue), target, value, setting)
        for dotted, entry in thresholds(fields, parameters, draft):
            draft.put(("queues", queue), dotted, entry.value, *entry.origins)
    _convert_preemption(queues, draft)
    if default := parameters.fields.get("DEFAULT_QUEUE"):
        _convert_default(default, draft)


def _values(key: str, setting: Setting, parameters: Parameters, draft: Draft) -> dict[str, Value]:
    text = setting.value
    match key:
        case "DESCRIPTION" | "PRE_EXEC" | "POST_EXEC":
            return {_TEXTS[key]: text}
        case "PRIORITY":
            return {"priority": whole_number(text)}
        case "MAX_USER_PRIORITY":
            return {"max_priority": whole_number(text)}
        case "USERS":
            return {"users": members.users(setting, draft)}
        case "ADMINISTRATORS":
            return {"operators": members.users(setting, draft)}
        case "HOSTS":
            return {"hosts": members.hosts(setting, draft)}
        case "RES_REQ":
            return {"require": requirement(setting, parameters, draft)}
        case "RUN_WINDOW" | "DISPATCH_WINDOW":
            return {key.lower(): window(setting, draft)}
        case "JOB_ACCEPT_INTERVAL":
            return {"accept_interval": seconds(whole_number(text) * parameters.turn_seconds)}
        case "NEW_JOB_SCHED_DELAY":
            return {"schedule_delay": seconds(whole_number(text))}
        case "RUNLIMIT":
            return _run_limits(setting, draft)
        case "REQUEUE_EXIT_VALUES":
            return _exit_codes(text)
        case "SLOT_RESERVE" | "RESOURCE_RESERVE":
            why = "XCE holds a waiting job's place until it starts, with no MAX_RESERVE_TIME."
            draft.report.change(setting, why, "Set hold_place = false to hold none.")
            return {"hold_place": True}
        case "BACKFILL" if is_yes(text):  # As every queue of XCE's does.
            draft.report.settle(setting)
    return {}


def _run_limits(setting: Setting, draft: Draft) -> dict[str, Value]:
    limits: list[str] = []
    for word in setting.value.split():
        found = re.fullmatch(r"(?:([0-9]{1,9}):)?([0-9]{1,9})(/\S+)?", word)
        if not found or len(limits) == 2:
            raise InvalidInput(f"{quoted(setting.value)} is not one or two of [hours:]minutes.")
        if found[3]:
            why = "XCE's time limits are by the clock, and not scaled by a CPU factor."
            draft.report.change(setting, why, "Allow for the slowest host.")
        limits.append(seconds((int(found[1] or 0) * 60 + int(found[2])) * 60))
    return dict(zip(("max_time", "default_time"), reversed(limits), strict=False))


def _exit_codes(text: str) -> dict[str, Value]:
    def codes(listed: str) -> set[int]:
        found: dict[str, set[int]] = {"": set(), "!": set()}
        for sign, word in members.words(listed):
            found[sign] |= set(range(1, 256)) if word.lower() == "all" else {whole_number(word)}
        return found[""] - found["!"]

    excluding = re.compile(r"EXCLUDE\s*+\(([^()]*+)\)", re.I)
    elsewhere = codes(" ".join(excluding.findall(text)))
    anywhere = codes(excluding.sub(" ", text)) - elsewhere
    lists = {"requeue_exit_codes": anywhere, "requeue_elsewhere_exit_codes": elsewhere}
    return {key: sorted(each) for key, each in lists.items() if each}


def _convert_preemption(queues: dict[str, Fields], draft: Draft) -> None:
    """In LSF either side may declare it. In XCE only the higher queue does."""
    priorities = {
        name: whole_number(str(draft.tables["queues", name].entries["priority",].value))
        for name in queues
    }
    victims: dict[str, dict[str, Setting]] = defaultdict(dict)
    for name, fields in queues.items():
        if not (setting := fields.get("PREEMPTION")):
            continue
        if _PREEMPTION.sub("", setting.value):
            draft.report.drop(setting, "It is not PREEMPTIVE[queues], PREEMPTABLE[queues] or both.")
            continue
        draft.report.settle(setting)
        for role, listed in _PREEMPTION.findall(setting.value):
            if "+" in listed:
                why = "The order of preference is left out: the lowest queue gives way first."
                draft.report.change(setting, why, "Order the queues by priority.")
            for written in re.sub(r"\+[0-9]*", "", listed).split() or queues:
                other = draft.known("queues", written) if listed.strip() else written
                high, low = (name, other) if role.upper() == "PREEMPTIVE" else (other, name)
                if high and low and priorities[high] > priorities[low]:
                    victims[high][low] = setting
                elif listed.strip():
                    why = f"{quoted(written)} is no queue, or is on the wrong side in priority."
                    draft.report.change(setting, why, "Check the name and both priorities.")
    for name, lower in victims.items():
        takes_all = len(lower) == sum(each < priorities[name] for each in priorities.values())
        draft.put(
            ("queues", name), "preempts", takes_all or [*lower], *dict.fromkeys(lower.values())
        )


def _convert_default(setting: Setting, draft: Draft) -> None:
    listed = setting.value.split()
    queue = next(filter(None, (draft.known("queues", each) for each in listed)), None)
    if not queue:
        draft.report.drop(setting, "There is no such queue.", "Import it together with lsb.queues.")
        return
    draft.put(("queues", queue), "default", True, setting)
    if len(listed) > 1:
        why = f"XCE has one default queue, which is now '{queue}'."
        draft.report.change(setting, why, "Name the others with --queue.")
