"""Plant each bug in turn, and see whether the tests catch it. See scripts/mutants."""

import tempfile

import click

from tests.mutants.catalogue import MUTANTS
from tests.mutants.workshop import Workshop

# Not `mutants` itself, whose check of the texts would catch every one.
QUICK_SUITE = ("scenarios", "state", "policy", "wal", "worker", "simulator")
FIRST_FAILING_SEED = """
import sys
from tests.simulator.__main__ import try_seed
from tests.simulator.random_run import run
for seed in range(int(sys.argv[1])):
    if problem := try_seed(run, seed)[1]:
        print(f"seed {seed}: {problem:.120}")
        break
"""


def check_unmutated(workshop, paths):
    _, run = workshop.test(paths)
    if run.returncode:
        raise click.ClickException(f"the tests fail without a mutant. Fix that:\n{run.stdout}")


def try_tests(workshop, mutant, paths):
    with workshop.planted(mutant):
        catcher, run = workshop.test(paths)
    if run.returncode and not catcher:
        raise LookupError(f"the tests failed, but only by accident:\n{run.stdout[-2000:]}")
    return catcher


def hunt_with_tests(workshop, mutant):
    if catcher := try_tests(workshop, mutant, [mutant.tests]):
        return catcher
    if catcher := try_tests(workshop, mutant, QUICK_SUITE):
        check_unmutated(workshop, [catcher.removeprefix("tests/")])
    return catcher


def first_failing_seed(workshop, seeds):
    run = workshop.python("-c", FIRST_FAILING_SEED, str(seeds))
    if run.returncode:
        raise LookupError(f"the simulator did not run:\n{run.stdout[-2000:]}")
    return run.stdout.strip()


def hunt_with_simulator(workshop, mutant, seeds):
    with workshop.planted(mutant):
        return first_failing_seed(workshop, seeds)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(MUTANTS)), metavar="[MUTANT]...")
@click.option("--seeds", type=click.IntRange(1), help="Use only this many random simulated runs.")
def main(names, seeds):
    """Plant bugs in a copy of the source, one at a time. Exit 1 unless each is caught."""
    mutants, missed = [MUTANTS[name] for name in names or MUTANTS], 0
    with tempfile.TemporaryDirectory(prefix="xce-mutants-") as directory:
        workshop = Workshop(directory)
        if not seeds:
            check_unmutated(workshop, sorted({mutant.tests for mutant in mutants}))
        elif problem := first_failing_seed(workshop, seeds):
            raise click.ClickException(f"the simulator fails without a mutant, at {problem}")
        for mutant in mutants:
            try:
                catcher = (
                    hunt_with_simulator(workshop, mutant, seeds)
                    if seeds
                    else hunt_with_tests(workshop, mutant)
                )
                verdict = f"caught by {catcher}" if catcher else "SURVIVED"
            except LookupError as error:
                catcher, verdict = None, f"INVALID: {error}"
            missed += not catcher
            print(f"{mutant.name:<34} {verdict}", flush=True)
    print(f"{len(mutants) - missed} of {len(mutants)} mutants were caught")
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main(prog_name="scripts/mutants")
