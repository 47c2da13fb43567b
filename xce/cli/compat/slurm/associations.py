"""`sacctmgr` and `sshare`, by which tools check an account before they use it.

Any user may name any project, so there are no associations to list. Snakemake takes two empty
lists to mean that accounts are not checked.
"""

from xce.cli.compat.call import Call, Command
from xce.cli.compat.options import Option, Options
from xce.cli.compat.slurm import conventions
from xce.model.errors import InvalidInput

_SUMMARY = "List associations, of which XCE has none: any user may name any account."
_LAYOUT = [
    Option("--noheader -n", "", "Leave out the note that says so."),
    Option("--parsable -p --parsable2 -P", "", "The list is as empty."),
]


def _list_none(call: Call, options: Options) -> int:
    if "--noheader" not in options:
        call.warn("XCE has no associations: any user may name any account. See `xce shares`.")
    return 0


def _sacctmgr(call: Call, options: Options, operands: list[str]) -> int:
    verb, subject, *_ = (*map(str.lower, operands), "", "")
    if verb not in ("list", "show") or not subject.startswith(("user", "assoc", "account")):
        raise InvalidInput(
            "Only `list user`, `list account` and `list association` are supported. "
            "Limits and shares are in cluster.toml."
        )
    return _list_none(call, options)


def _sshare(call: Call, options: Options, operands: list[str]) -> int:
    conventions.expect_no_operands(operands)
    return _list_none(call, options)


SACCTMGR = Command(
    "[OPTION]... list user|account|association [WORD]...",
    _SUMMARY,
    [*_LAYOUT, Option("--associations -s", "", "The list is as empty.")],
    _sacctmgr,
)
SSHARE = Command(
    "[OPTION]...",
    _SUMMARY,
    [
        *_LAYOUT,
        Option("--Users -U --all -a", "", "The list is as empty."),
        Option("--format -o --users -u", "LIST", "Likewise."),
    ],
    _sshare,
)
