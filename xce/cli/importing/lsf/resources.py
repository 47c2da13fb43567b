"""The resources of `lsf.shared`, and their ResourceMap in `lsf.cluster`."""

import re

from xce.cli.importing.draft import Draft, Value
from xce.cli.importing.lsf import members
from xce.cli.importing.lsf.sections import Records, named
from xce.cli.importing.report import Setting
from xce.cli.importing.values import is_yes, number
from xce.model.errors import InvalidInput
from xce.model.groups import EVERYONE
from xce.model.text import quoted
from xce.model.values import RESERVED_NAMES

_INSTANCE = re.compile(r"(?:([^\s@\[\]]{1,255}+)\s*+@\s*+)?\[((?:[^\[\]]++|\[[^\[\]]*+\])*+)\]\s*+")
_NEEDS_SCRIPT = "Give the resource a `script` that prints the value, and its `interval`."


def convert_resources(records: Records, draft: Draft) -> None:
    report = draft.report
    for name, fields in named(records, "resource", report):
        kind = fields.get("TYPE")
        is_boolean = kind is not None and kind.value.lower() == "boolean"
        if name.value.lower() in RESERVED_NAMES and not is_boolean:
            why = "XCE has a value of this name built in."
            report.drop_record(fields, name, why, "Check in `xce load` that it means the same.")
            continue
        path = ("resources", draft.declare("resources", name.value, name))
        draft.table(path, name)
        if kind:
            draft.put(path, "type", kind.value.lower(), kind)
        if setting := fields.get("DESCRIPTION"):
            draft.put(path, "description", setting.value, setting)
        if setting := fields.get("INCREASING"):
            with report.reading(setting):
                draft.put(path, "high_is_good", not is_yes(setting.value), setting)
        if setting := fields.get("INTERVAL"):
            report.drop(setting, "An ELIM reports this value, and XCE runs none.", _NEEDS_SCRIPT)
        for setting in filter(None, map(fields.get, ("CONSUMABLE", "RELEASE"))):
            # Jobs can claim any numeric resource, and keep it while they are suspended.
            if setting.value.upper() == ("Y" if setting.key.upper() == "CONSUMABLE" else "N"):
                report.settle(setting)


def convert_resource_map(records: Records, draft: Draft) -> None:
    for name, fields in named(records, "resourcemap", draft.report):
        if location := fields.get("LOCATION"):
            resource = draft.declare("resources", name.value, name)
            draft.table(("resources", resource), name)
            with draft.report.reading(location):
                _convert_location(resource, location, draft)


def value_of(text: str) -> Value:
    try:
        return number(text)
    except InvalidInput:
        return text


def _convert_location(resource: str, setting: Setting, draft: Draft) -> None:
    if _INSTANCE.sub("", setting.value):
        raise InvalidInput(f"{quoted(setting.value)} is not a list of amount@[hosts].")
    instances = _INSTANCE.findall(setting.value)
    # A host belongs to the first instance that has it.
    instances.sort(key=lambda instance: "others" in instance[1].lower().split())
    for index, (amount, listed) in enumerate(instances, 1):
        if not amount:
            instead = _NEEDS_SCRIPT + " If hosts share it, add shared = true or its instances."
            draft.report.drop(setting, "It gives no amount, since an ELIM reports it.", instead)
        elif listed.strip().lower() == "default":
            draft.put(("hosts", EVERYONE), ("resources", resource), value_of(amount), setting)
        elif (hosts := members.hosts(setting, draft, listed)) == [EVERYONE] and len(instances) == 1:
            draft.put(("resources", resource), "shared", value_of(amount), setting)
        else:
            path = ("resources", resource, "instances", f"part-{index}")
            draft.put(path, "hosts", hosts, setting)
            draft.put(path, "value", value_of(amount), setting)
