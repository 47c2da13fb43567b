"""The limits of `lsb.resources` and `lsb.users`, and the slot limits of queues and hosts."""

import re
from collections.abc import Sequence

from xce.cli.importing.draft import NOBODY, Draft, Entries, Entry
from xce.cli.importing.lsf import members
from xce.cli.importing.lsf.parameters import Parameters
from xce.cli.importing.lsf.sections import Records, named
from xce.cli.importing.report import BY_HAND, Fields, Setting
from xce.cli.importing.values import number, whole_number
from xce.model.errors import InvalidInput
from xce.model.groups import EVERYONE
from xce.model.text import quoted

Scope = dict[str, Sequence[str]]

_PER_PROCESSOR = ("PJOB_LIMIT", "JL/P", "SLOTS_PER_PROCESSOR")
_CONSUMERS = ("user", "queue", "host", "project")
_OTHER_CONSUMERS = ("APPS", "PER_APP", "LIC_PROJECTS", "PER_LIC_PROJECT", "CLUSTERS", "PER_CLUSTER")
_PAIR = re.compile(r"\[\s*+([^\s,\[\]]++)\s*+,?\s*+([^\s,\[\]]++)\s*+\]")


def pairs(text: str) -> list[tuple[str, str]]:
    """Read `[name, amount] [name, amount]`."""
    if _PAIR.sub("", text).strip("[](), \t") or not (found := _PAIR.findall(text)):
        raise InvalidInput(f"{quoted(text)} is not a list of [name, number].")
    return found


def cap_slots(
    setting: Setting, owner: str, scope: Scope, draft: Draft, alike: Sequence[Setting] = ()
) -> None:
    with draft.report.reading(setting):
        key, entry = _slots(setting, draft)
        if setting.key.upper() in _PER_PROCESSOR:
            scope = scope | {"per": [*scope.get("per", ()), "host"]}
        path = draft.limit(f"{owner}-{setting.key.lower()}", scope, setting, *alike)
        draft.put(path, key, entry.value, setting, *alike)


def convert_users(records: Records, draft: Draft) -> None:
    rows = list(named(records, "user", draft.report))
    names = [members.user(name.value, name, draft) for name, _ in rows]
    # The default is for whoever has no row that counts them alone.
    singled_out = [
        f"!{user}"
        for user, (name, _) in zip(names, rows, strict=True)
        if name.value.rstrip("@").lower() != "default"
        and (name.value.endswith("@") or not draft.known("user_groups", name.value.rstrip("/")))
    ]
    for user, (name, fields) in zip(names, rows, strict=True):
        draft.report.settle(name)
        scope: Scope = {"users": [user], "per": ["user"] * name.value.endswith("@")}
        if name.value.lower() == "default":
            scope = {"users": singled_out, "per": ["user"]}
            if pending := fields.get("MAX_PEND_JOBS"):
                with draft.report.reading(pending):
                    draft.put(("each_user",), "max_pending", whole_number(pending.value), pending)
                    why = "It holds for every user, and an array counts as one job."
                    draft.report.change(pending, why, "Raise it if some users need more.")
        for key in ("MAX_JOBS", "JL/P"):
            if key in fields:
                cap_slots(fields[key], user, scope, draft)


def convert_limits(records: Records, parameters: Parameters, draft: Draft) -> None:
    report = draft.report
    for fields in records["limit"]:
        origin = fields.get("NAME") or next(iter(fields.values()))
        try:
            scope = _scope(fields, draft)
        except InvalidInput as error:
            report.drop_record(fields, origin, f"The whole limit is left out: {error}", BY_HAND)
            continue
        caps: Entries = {}
        for key, setting in fields.items():
            with report.reading(setting):
                caps |= _caps(key, setting, parameters, draft)
        if not caps:
            report.drop(origin, "The limit has no cap that XCE can hold.", "See the other notes.")
            continue
        path = draft.limit(
            origin.value if "NAME" in fields else f"line-{origin.line}", scope, origin
        )
        for dotted, entry in caps.items():
            draft.put(path, dotted, entry.value, *entry.origins)


def _scope(fields: Fields, draft: Draft) -> Scope:
    for key in _OTHER_CONSUMERS:
        if key in fields:
            raise InvalidInput(f"XCE has no {key}, and without that it would hold for more jobs.")
    scope: Scope = {}
    per = []
    for consumer in _CONSUMERS:
        together, apart = fields.get(f"{consumer}s".upper()), fields.get(f"per_{consumer}".upper())
        if together and apart:
            raise InvalidInput(f"it has both {together.key} and {apart.key}.")
        if setting := together or apart:
            scope[f"{consumer}s"] = _listed(consumer, setting, draft)
            per += [consumer] * bool(apart)
            draft.report.settle(setting)
    if "SLOTS_PER_PROCESSOR" in fields and "host" not in per:
        raise InvalidInput("SLOTS_PER_PROCESSOR needs PER_HOST.")
    return scope | {"per": per}


def _listed(consumer: str, setting: Setting, draft: Draft) -> Sequence[str]:
    if consumer == "project":
        return [
            sign + (EVERYONE if word.lower() == EVERYONE else word)
            for sign, word in members.words(setting.value)
        ] or NOBODY
    if consumer == "host":
        return members.hosts(setting, draft)
    return members.users(setting, draft) if consumer == "user" else members.queues(setting, draft)


def _caps(key: str, setting: Setting, parameters: Parameters, draft: Draft) -> Entries:
    text = setting.value
    match key:
        case "SLOTS" | "SLOTS_PER_PROCESSOR":
            cap, entry = _slots(setting, draft)
            return {(cap,): entry}
        case "JOBS":
            return {("jobs",): Entry(whole_number(text), [setting])}
        case "MEM":
            unit = parameters.unit if text[-1].isdigit() else ""
            return {("mem",): Entry(text + unit, [setting])}
        case "RESOURCE":
            caps: Entries = {}
            for written, amount in pairs(text):
                name = draft.known("resources", written) or written.lower()
                dotted = ("gpus",) if name in ("ngpus", "ngpus_physical") else ("resources", name)
                caps[dotted] = Entry(amount if "%" in amount else number(amount), [setting])
            return caps
    return {}


def _slots(setting: Setting, draft: Draft) -> tuple[str, Entry]:
    if setting.value == "!":
        return "cpus", Entry("100%", [setting])
    if setting.key.upper() not in _PER_PROCESSOR:
        return "slots", Entry(whole_number(setting.value), [setting])
    share = number(setting.value)
    if share != 1:
        why = "It is now a share of each host's CPUs, which is at most 100% and is not rounded up."
        draft.report.change(setting, why, "Check it for your smallest hosts.")
    return "cpus", Entry(f"{min(share, 1) * 100:g}%", [setting])
