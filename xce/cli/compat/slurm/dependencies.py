"""Slurm's dependencies, as XCE's conditions and back."""

import re
from collections.abc import Callable

from xce.cli.compat.slurm import values
from xce.model.errors import InvalidInput
from xce.model.text import quoted

_TESTS = {
    "afterok": "done({0})",
    "afternotok": "exit({0})",
    "afterany": "ended({0})",
    "aftercorr": "done({0}[*])",
    "after": "(started({0}) || ended({0}))",
}


def condition(text: str, namesakes: Callable[[], list[str]]) -> str:
    """`namesakes` gives the unfinished jobs that a singleton waits for. Empty text holds now."""
    if "," in text and "?" in text:
        raise InvalidInput("It has both ',' for all and '?' for any. Use one kind.")
    joint = " || " if "?" in text else " && "
    parts = [_tests(each, joint, namesakes) for each in values.items(text.replace("?", ","))]
    return "" if "?" in text and "" in parts else joint.join(filter(None, parts))


def _tests(item: str, joint: str, namesakes: Callable[[], list[str]]) -> str:
    kind, *jobs = item.lower().split(":")
    if kind == "singleton" and not jobs:
        return " && ".join(map(_TESTS["afterany"].format, namesakes()))
    if kind[:1].isdigit() and not jobs:
        kind, jobs = "afterany", [kind]
    if jobs == ["0"] and kind == "afterany":  # Slurm's way to say none.
        return ""
    if kind not in _TESTS or not jobs:
        raise InvalidInput(
            f"{quoted(item)} is not a dependency that XCE has. Write singleton, or one of "
            f"{', '.join(_TESTS)} with ids, as in afterok:7:8."
        )
    if "+" in item:
        raise InvalidInput(f"The delay in {quoted(item)} is not supported. Sleep in the script.")
    return joint.join(_TESTS[kind].format(each) for job in jobs for each in values.job_ids(job))


def partners(after: str) -> list[str]:
    """The jobs whose elements a `condition` pairs with its own job's."""
    return re.findall(r"([0-9.]+)\[\*\]", after)


def spelled(after: str) -> str:
    """What `condition` did not write stays in XCE's words."""
    for kind, test in reversed(_TESTS.items()):
        pattern = re.escape(test).replace(r"\{0\}", r"([0-9]+(?:\.[0-9]+)?)")
        after = re.sub(pattern, rf"{kind}:\1", after)
    return re.sub(r"(:[0-9]+)\.", r"\1_", after).replace(" && ", ",").replace(" || ", "?")
