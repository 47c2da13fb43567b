"""Fair share. LSF has a policy for each queue or host partition, and XCE one for the cluster."""

from xce.cli.importing.draft import Draft
from xce.cli.importing.lsf import members
from xce.cli.importing.lsf.limits import pairs
from xce.cli.importing.lsf.sections import Records
from xce.cli.importing.report import Setting
from xce.cli.importing.values import number
from xce.model.groups import EVERYONE

_PATH = ("fair_share",)


def convert_shares(records: Records, draft: Draft) -> None:
    report = draft.report
    policies = [fields.get("USER_SHARES") for fields in records["hostpartition"]]
    policies += [fields.get("FAIRSHARE") for fields in records["queue"]]
    for fields in records["hostpartition"]:
        if "USER_SHARES" in fields:  # Its note speaks for these.
            report.settle(fields.get("HPART_NAME"), fields.get("HOSTS"))
    chosen: Setting | None = None
    chosen_shares: dict[str, float] = {}
    for setting in filter(None, policies):
        with report.reading(setting):
            text = setting.value
            text = text[len("USER_SHARES") :] if text.upper().startswith("USER_SHARES") else text
            text = "[default, 1]" if text.upper() == "EQUAL" else text
            shares = {name: number(amount) for name, amount in pairs(text)}
            if chosen is None:
                chosen, chosen_shares = setting, shares
                _put_weights(shares, setting, draft)
            if shares != chosen_shares:
                why = f"XCE has one set of shares, and took that of {chosen.owner}."
                report.drop(setting, why, "Merge these into the weights of [fair_share].")
                continue
            why = "The shares now hold in every queue and on every host, and keep nobody out."
            report.change(setting, why, "To keep others out of a queue, set its `users`.")


def _put_weights(shares: dict[str, float], setting: Setting, draft: Draft) -> None:
    # A user counts under the first group that has them, so the group of everyone goes last.
    for written, weight in sorted(shares.items(), key=lambda share: share[0].lower() == "others"):
        if written.lower() == "default":
            draft.put(_PATH, "default_weight", weight, setting)
            continue
        if written.lower() == "others":
            names = [draft.new_name("user_groups", "others")]
            draft.put(("user_groups",), names[0], [EVERYONE], setting)
        else:
            names = [members.user(written, setting, draft)]
        if written.endswith("@"):
            if each := _users_of(names[0], draft):
                names = [name for name in each if name not in shares]
            else:
                why = f"The members of '{names[0]}' can't be listed, so they have one share."
                draft.report.change(setting, why, "Give each of them a weight.")
        for name in names:
            draft.put(_PATH, ("weights", name), weight, setting)


def _users_of(group: str, draft: Draft) -> list[str]:
    """There are none if a group is open-ended or has exclusions."""
    table = draft.tables.get(("user_groups",))
    groups = table.entries if table else {}
    found, seen = [group], {group}
    for name in found:
        listed = groups[name,].value if (name,) in groups else None
        if name == EVERYONE or any(mark in name for mark in "!*?[") or listed == []:
            return []
        if isinstance(listed, list):
            found += (str(each) for each in dict.fromkeys(listed) if each not in seen)
            seen.update(map(str, listed))
    return [name for name in found if (name,) not in groups]
