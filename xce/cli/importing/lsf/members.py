"""LSF's lists of users, hosts and queues, and the groups that they name."""

import re

from xce.cli.importing.draft import NOBODY, Draft
from xce.cli.importing.lsf.sections import Records, named
from xce.cli.importing.report import Setting
from xce.cli.importing.values import globs
from xce.model.groups import EVERYONE
from xce.model.text import quoted

_WORD = re.compile(r"(?:~\s*+)?(?:\[[^\[\]]*+\]|[^\s,()])++")


def convert_groups(records: Records, draft: Draft) -> None:
    for section, header, read in (
        ("usergroup", "user_groups", users),
        ("hostgroup", "host_groups", hosts),
    ):
        groups = {}
        for name, fields in named(records, section, draft.report):
            if name.value in groups:
                why = "An earlier group has this name."
                draft.report.drop_record(fields, name, why, "Join the two.")
            else:
                groups[name.value] = draft.declare(header, name.value, name), name, fields
        for group, name, fields in groups.values():
            listed = fields.get("GROUP_MEMBER")
            draft.report.settle(name)
            if listed and listed.value != "!":
                draft.put((header,), group, read(listed, draft), listed)
                continue
            draft.put((header,), group, [], name)
            if listed:
                why = "The program egroup gives its members, so it has none yet."
                draft.report.change(listed, why, f"List them under [{header}].")


def words(text: str) -> list[tuple[str, str]]:
    """Each entry of a list, after "!" if it is an exclusion."""
    return [
        ("!", word[1:].strip()) if word[0] == "~" else ("", word) for word in _WORD.findall(text)
    ]


def user(word: str, setting: Setting, draft: Draft) -> str:
    """A final / marks a Unix group, and a final @ the members of any group one by one."""
    name = word.rstrip("@/")
    if name.lower() == EVERYONE:
        return EVERYONE
    if group := draft.known("user_groups", name):
        return group
    return name if name == word else draft.unix_group(name, setting)


def users(setting: Setting, draft: Draft) -> list[str]:
    found = [sign + user(word, setting, draft) for sign, word in words(setting.value)]
    return found or [*NOBODY]


def hosts(setting: Setting, draft: Draft, text: str | None = None) -> list[str]:
    found: dict[str, list[str]] = {"": [], "!": []}
    listed = list(words(setting.value if text is None else text))
    for sign, written in listed:
        word = re.sub(r"!?(\+[0-9]*)?$", "", written, count=1)
        if word != written:
            why = "The hosts are carried over, but not the preferences among them."
            draft.report.change(setting, why, "Give them a label, and use order[] in `require`.")
        if group := draft.known("host_groups", word):
            found[sign].append(group)
        elif word.lower() in (EVERYONE, "others"):
            found[sign].append(EVERYONE)
        elif "@" in word or word.lower() == "allremote":
            why = f"{quoted(word)} is of another cluster, and is left out."
            draft.report.change(setting, why, "Connect that cluster with `xce executor`.")
        elif "[" in word:
            with draft.report.reading(setting):
                found[sign] += draft.expand(re.sub(r"\s", "", word).replace(":", "-"))
                continue
            if sign:  # Whom it should keep out is unknown.
                return [*NOBODY]
        elif word and word.lower() != "none":
            found[sign].append(word)
    if not found[""] and all(sign for sign, _ in listed) and found["!"]:
        found[""].append(EVERYONE)
    if not found[""]:
        return [*NOBODY]
    return [*globs(found[""]), *(f"!{each}" for each in globs(found["!"]))]


def queues(setting: Setting, draft: Draft) -> list[str]:
    found = []
    for sign, word in words(setting.value):
        if name := EVERYONE if word.lower() == EVERYONE else draft.known("queues", word):
            found.append(sign + name)
        else:
            why = f"There is no queue {quoted(word)}, so that name is left out."
            draft.report.change(setting, why, "Import it together with lsb.queues.")
            if sign:
                found.append(EVERYONE)
    return list(dict.fromkeys(found)) or [*NOBODY]
