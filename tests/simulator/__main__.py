"""Run many seeds, or replay one with its trace. See scripts/simulate."""

import gc
import time
import traceback
from collections import Counter
from functools import partial
from multiprocessing import Pool

import click

from tests.simulator import random_run
from tests.simulator.lending import random_run as lending_run
from tests.simulator.scheduling import random_run as scheduling_run
from tests.simulator.services import random_run as services_run


def try_seed(run, seed):
    try:
        cluster, faults = run(seed)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return seed, f"{error!r} in {place.name}", {}
    checker = cluster.checker
    totals = {
        "steps": cluster.world.steps,
        "simulated seconds": cluster.world.now // 1000,
        "entries": len(checker.committed),
        "restores": checker.state.lineage.restores,
        "repairs": sum(
            "repairing from" in note for each in cluster.controllers.values() for note in each.notes
        ),
        "terms led": len(checker.leaders),
        "attempts started": len(checker.starts),
        "snapshots installed": sum(
            "installed a snapshot" in note
            for each in cluster.controllers.values()
            for note in each.notes
        ),
    }
    totals |= {f"seen: {name}": count for name, count in getattr(checker, "seen", {}).items()}
    return seed, "", totals | {f"fault: {name}": count for name, count in faults.items()}


@click.command()
@click.option("--seeds", default=200, show_default=True, help="How many seeds to run.")
@click.option("--first", default=0, show_default=True, help="The first of them.")
@click.option("--processes", type=int, help="How many run at once.  [default: one per CPU]")
@click.option("--replay", type=int, metavar="SEED", help="Run this seed alone, with its trace.")
@click.option("--scheduling", is_flag=True, help="Run a site that uses all of the scheduler.")
@click.option("--services", is_flag=True, help="Run services, their updates, and cron.")
@click.option("--lending", is_flag=True, help="Run every kind of session beside jobs and services.")
def main(seeds, first, processes, replay, scheduling, services, lending):
    """Run whole simulated clusters under random faults."""
    run = (services_run if services else scheduling_run if scheduling else random_run).run
    run = lending_run.run if lending else run
    if replay is not None:
        run(replay, trace=print)
        return
    gc.set_threshold(100_000)  # A run makes many short-lived objects, and little cyclic garbage.
    began, failures, totals = time.monotonic(), 0, Counter()
    with Pool(processes) as pool:
        results = pool.imap(partial(try_seed, run), range(first, first + seeds), 4)
        for done, (seed, problem, counts) in enumerate(results, 1):
            totals.update(counts)
            if problem:
                failures += 1
                print(f"seed {seed}: {problem}", flush=True)
            if done % 500 == 0:
                print(f"{done} seeds in {time.monotonic() - began:.0f} s", flush=True)
    for name, count in sorted(totals.items()):
        print(f"{count:>12,} {name}")
    print(
        f"{seeds - failures} seeds held and {failures} did not, in {time.monotonic() - began:.0f} s"
    )
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main(prog_name="scripts/simulate")
