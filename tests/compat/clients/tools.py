"""The tools, and the table of their results."""

from typing import NamedTuple

from tests.compat.clients import checks

FRONT_ENDS = {"lsf": "LSF", "slurm": "Slurm"}


class Tool(NamedTuple):
    title: str
    package: str
    front_ends: tuple = tuple(FRONT_ENDS)
    plugin: str = ""  # The package for a front end, without that one's name at the end.
    further_checks: tuple = ()


# By the names of their drivers.
TOOLS = {
    "dask": Tool("dask-jobqueue", "dask-jobqueue"),
    "parsl": Tool("Parsl", "parsl"),
    "psij": Tool("PSI/J", "psij-python"),
    "snakemake": Tool("Snakemake", "snakemake", plugin="snakemake-executor-plugin-"),
    "submitit": Tool(
        "submitit", "submitit", ("slurm",), further_checks=(checks.array, checks.requeue)
    ),
}
PAIRS = [(name, front_end) for name, tool in TOOLS.items() for front_end in tool.front_ends]
_OUTCOMES = {True: "passed", False: "FAILED", None: "not run"}


def row_start(name, front_end, version_of):
    tool = TOOLS[name]
    plugin = f", plugin {version_of(tool.plugin + front_end)}" if tool.plugin else ""
    return [tool.title, version_of(tool.package) + plugin, FRONT_ENDS[front_end]]


def table(results, version_of):
    """In Markdown. `results` says, for each pair and check, whether it passed."""
    titles = [check.__name__.title() for check in checks.COMMON]
    rows = [["Tool", "Version", "Front end", *titles, "Also"]]
    for (name, front_end), passed in results.items():
        common = [_OUTCOMES[passed.get(check)] for check in checks.COMMON]
        further = [
            f"{check.__name__} {_OUTCOMES[passed.get(check)]}"
            for check in TOOLS[name].further_checks
        ]
        rows.append([*row_start(name, front_end, version_of), *common, ", ".join(further)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
