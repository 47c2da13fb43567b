"""The Host sections of `lsf.cluster` and `lsb.hosts`."""

from collections import defaultdict
from collections.abc import Sequence

from xce.cli.importing.draft import Draft, Entries, Entry
from xce.cli.importing.lsf import members
from xce.cli.importing.lsf.limits import cap_slots
from xce.cli.importing.lsf.parameters import Parameters, window
from xce.cli.importing.lsf.requirements import thresholds
from xce.cli.importing.lsf.resources import value_of
from xce.cli.importing.lsf.sections import Records, named
from xce.cli.importing.report import Fields, Setting
from xce.cli.importing.values import globs, number, whole_number
from xce.model.groups import EVERYONE

Row = tuple[Setting, Fields]


def convert_hosts(records: Records, parameters: Parameters, draft: Draft) -> None:
    rows = list(named(records, "host", draft.report))
    kinds = _convert_facts([row for row in rows if "HOSTNAME" in row[1]], records, draft)
    _convert_policies([row for row in rows if "HOSTNAME" not in row[1]], kinds, parameters, draft)


def _convert_facts(rows: list[Row], records: Records, draft: Draft) -> dict[str, list[str]]:
    """Return the hosts of each type and model."""
    report = draft.report
    kinds: dict[str, list[str]] = {}
    for name, _ in named(records, "hosttype", report):
        kinds[name.value] = []
        report.settle(name)  # XCE needs no list of them.
    models = {name.value: fields for name, fields in named(records, "hostmodel", report)}
    kinds |= {model: [] for model in models}
    rules: list[tuple[Sequence[str], Entries]] = []
    for name, fields in rows:
        server = fields.get("SERVER")
        if server and server.value == "0":
            why = "This host only submits jobs."
            report.drop_record(fields, name, why, "Run `xce submit-host` on it.")
            continue
        report.settle(name, server)
        hosts = members.hosts(name, draft)
        entries: Entries = {}
        for key in ("type", "model"):
            setting = fields.get(key.upper())
            report.settle(setting)
            if setting and setting.value != "!":  # The worker finds it out, as LSF does.
                entries[key,] = Entry(setting.value, [setting])
                kinds.setdefault(setting.value, []).extend(hosts)
        model = models.get(fields["MODEL"].value, {}) if "MODEL" in fields else {}
        if factor := model.get("CPUFACTOR"):
            with report.reading(factor):
                entries["cpu_factor",] = Entry(number(factor.value), [factor])
        if listed := fields.get("RESOURCES"):
            entries |= _resources(listed, draft)
        rules.append((hosts, entries))
    draft.host_rules(rule for rule in rules if not rule[0][0].startswith("!"))
    for model_name, fields in models.items():
        report.settle(fields["MODELNAME"])
        if not kinds[model_name]:
            why = "No host is listed with this model, and XCE does not detect LSF's models."
            instead = "Set `model` and `cpu_factor` in a [hosts] rule, if any host has it."
            report.drop_record(fields, fields["MODELNAME"], why, instead)
    return kinds


def _resources(setting: Setting, draft: Draft) -> Entries:
    entries: Entries = {}
    for _, word in members.words(setting.value):
        written, has_value, value = word.lstrip("!").partition("=")
        name = draft.declare("resources", written, setting)
        entries["resources", name] = Entry(value_of(value) if has_value else True, [setting])
        if word.startswith("!"):
            entries["taints", name] = Entry("exclusive", [setting])
            why = f"The exclusive resource '{name}' is now also a taint."
            draft.report.change(setting, why, f"Submit its jobs with --tolerate {name}.")
    return entries


def _convert_policies(
    rows: list[Row], kinds: dict[str, list[str]], parameters: Parameters, draft: Draft
) -> None:
    report = draft.report
    wide: list[tuple[list[str], Fields]] = []
    single: list[tuple[list[str], Fields]] = []
    defaults = []
    for name, fields in rows:
        report.settle(name)
        if name.value.lower() == "default":
            defaults.append(fields)
        elif draft.known("host_groups", name.value):
            wide.append((members.hosts(name, draft), fields))
        elif kinds.get(name.value):
            wide.append((globs(kinds[name.value]), fields))
        elif name.value in kinds or (hosts := members.hosts(name, draft))[0].startswith("!"):
            why = "No host is known by this name, type or model."
            report.drop_record(fields, name, why, "Write a [hosts] rule for those that have it.")
        else:
            single.append((hosts, fields))
    listed = globs(host for hosts, _ in wide + single for host in hosts if host[0] != "!")
    unlisted = [EVERYONE, *(f"!{host}" for host in listed)]
    # A later rule wins, so the more specific rows go last.
    for batch in ([(unlisted, fields) for fields in defaults], wide, single):
        draft.host_rules((hosts, _policy(fields, parameters, draft)) for hosts, fields in batch)
        _convert_user_slots(batch, draft)


def _policy(fields: Fields, parameters: Parameters, draft: Draft) -> Entries:
    entries = dict(thresholds(fields, parameters, draft))
    if slots := fields.get("MXJ"):
        with draft.report.reading(slots):
            if slots.value == "!":  # One for each CPU, which is what XCE gives.
                draft.report.settle(slots)
            else:
                entries["slots",] = Entry(whole_number(slots.value), [slots])
    if hours := fields.get("DISPATCH_WINDOW"):
        entries["dispatch_window",] = Entry(window(hours, draft), [hours])
    return entries


def _convert_user_slots(rows: list[tuple[list[str], Fields]], draft: Draft) -> None:
    alike: dict[str, list[tuple[list[str], Setting]]] = defaultdict(list)
    for hosts, fields in rows:
        if setting := fields.get("JL/U"):
            alike[setting.value].append((hosts, setting))
    for same in alike.values():
        hosts = globs(host for each, _ in same for host in each)
        origins = [setting for _, setting in same]
        cap_slots(
            origins[0], "hosts", {"hosts": hosts, "per": ["user", "host"]}, draft, origins[1:]
        )
