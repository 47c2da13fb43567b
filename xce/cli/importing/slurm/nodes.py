"""The NodeName and NodeSet lines of `slurm.conf`."""

import math
import re
from collections import defaultdict

from xce.cli.importing.draft import Draft, Entries, Entry
from xce.cli.importing.report import Fields, Setting
from xce.cli.importing.slurm.records import Records, count, items
from xce.cli.importing.values import globs, whole_number
from xce.model.groups import EVERYONE
from xce.model.text import quoted

_LAYOUT = ("BOARDS", "SOCKETSPERBOARD", "SOCKETS", "CORESPERSOCKET", "THREADSPERCORE")


def convert_nodes(records: Records, draft: Draft) -> None:
    report = draft.report
    by_feature: dict[str, list[str]] = defaultdict(list)
    rules = []
    for fields in records["NODESET"]:
        draft.declare("host_groups", fields["NODESET"].value, fields["NODESET"])
    for fields in records["NODENAME"]:
        name = fields["NODENAME"]
        with report.reading(name):
            names = draft.expand(name.value)
            entries, flags = _generic_resources(fields.get("GRES"), draft)
            if features := fields.get("FEATURES"):
                report.settle(features)
                for feature in items(features):
                    by_feature[feature] += names
                    resource = draft.declare("resources", feature, features)
                    entries["resources", resource] = Entry(True, [features])
            rules.append((names, entries))
            command = " ".join(["xce worker --name NAME", *_size_flags(fields, draft), *flags])
            why = "A worker says itself what it offers."
            report.note(name, "worker", why, f"On each of these nodes, run `{command}`.")
            if (state := fields.get("STATE")) and state.value.upper() in ("UNKNOWN", "IDLE"):
                report.settle(state)
    draft.host_rules(rules)
    for fields in records["NODESET"]:
        name, listed, wanted = fields["NODESET"], fields.get("NODES"), fields.get("FEATURES")
        with report.reading(name):
            members = hosts(listed, draft) if listed else []
            members += globs(by_feature[wanted.value]) if wanted else []
            group = draft.declare("host_groups", name.value, name)
            draft.put(("host_groups",), group, members, name)
            report.settle(listed, wanted)


def hosts(setting: Setting, draft: Draft) -> list[str]:
    if setting.value.upper() == "ALL":
        return [EVERYONE]
    names = draft.expand(setting.value) if setting.value else []
    return globs(draft.known("host_groups", name) or name for name in names)


def _size_flags(fields: Fields, draft: Draft) -> list[str]:
    numbers = {}
    for key in ("CPUS", "REALMEMORY", *_LAYOUT):
        if setting := fields.get(key):
            with draft.report.reading(setting):
                numbers[key] = whole_number(setting.value)
                draft.report.settle(setting)
    if "SOCKETS" in numbers:  # It counts those of all boards.
        numbers = {key: each for key, each in numbers.items() if key not in _LAYOUT[:2]}
    layout = [numbers[key] for key in _LAYOUT if key in numbers]
    flags = []
    if "CPUS" in numbers or layout:
        flags.append(f"--cpus {numbers.get('CPUS', math.prod(layout))}")
    if "REALMEMORY" in numbers:
        flags.append(f"--mem {numbers['REALMEMORY']}M")
    return flags


def _generic_resources(setting: Setting | None, draft: Draft) -> tuple[Entries, list[str]]:
    if setting is None:
        return {}, []
    draft.report.settle(setting)
    amounts: dict[str, int] = defaultdict(int)
    gpu_types: dict[str, None] = {}
    for item in items(setting):
        with draft.report.reading(setting):
            name, *details = item.split(":")
            has_count = details and re.fullmatch(r"[0-9]+[KMGT]?", details[-1], re.I)
            amount = count(details.pop()) if has_count else 1
            name = "gpu" if name.lower() == "gpu" else name
            amounts[name] += amount
            if name == "gpu":
                gpu_types |= dict.fromkeys(details[:1] or [""])
            elif details:
                why = f"Of {quoted(item)}, only the name and the amount are carried over."
                draft.report.change(setting, why, "Make each type a resource of its own.")
    flags = [f"--gpus {amounts.pop('gpu')}"] if "gpu" in amounts else []
    entries: Entries = {
        ("resources", draft.declare("resources", name, setting)): Entry(amount, [setting])
        for name, amount in amounts.items()
    }
    if len(gpu_types) > 1:
        why = "A worker's GPUs are all of one kind, so their types are left out."
        draft.report.change(setting, why, "Run a worker for each, with its CUDA_VISIBLE_DEVICES.")
    elif any(gpu_types):
        entries["labels", "gpu_type"] = Entry(next(iter(gpu_types)), [setting])
    return entries, flags
