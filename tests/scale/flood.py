"""An honest user's latency, beside each kind of flood from another."""

import statistics
import time

from tests.scale.fleet import unavailable_count
from tests.scale.flooder import KINDS
from tests.scale.site import Companion, add_users, new_cluster, patient_client, term_of
from tests.scale.watch import memory_mebibytes, timed_ms

SECONDS = 8


def run(report):
    with new_cluster() as cluster:
        honest_file, flooding_file = add_users(cluster, 2)
        cluster.start(workers=1)
        with patient_client(flooding_file) as flooding:
            flooding.submit_many(
                [["true"]] * report.scaled(10_000, 1000), hold=True, clean_env=True
            )
        term, primary = term_of(cluster), cluster.primary()
        with patient_client(honest_file) as honest:
            measure(report, "no flood", honest, honest_file)
            # At a size that only shows that it works, one kind does.
            for kind in KINDS if report.size > 0.01 else ["pings"]:
                with Companion("flooder", flooding_file, cluster.addresses[primary], kind) as flood:
                    flood.ask()
                    time.sleep(2 * report.size)
                    measure(report, kind, honest, honest_file)
                    assert flood.ask(), "the flood has ended"
                memory = memory_mebibytes(cluster.processes[primary])
                report.add(f"{kind}: primary's peak so far", memory["peak"], "MiB")
        report.add("new terms", term_of(cluster) - term, at_most=0)
        report.add("workers marked unavailable", unavailable_count(cluster), at_most=0)


def measure(report, kind, client, config):
    times, until = (
        {"submit": [], "show": [], "connect": []},
        time.monotonic() + SECONDS * report.size,
    )
    while not times["show"] or time.monotonic() < until:
        took_ms, job_id = timed_ms(client.submit, ["true"], hold=True, clean_env=True)
        times["submit"].append(took_ms)
        times["show"].append(timed_ms(client.show, job_id)[0])
        if len(times["show"]) % 10 == 1:
            with patient_client(config) as newcomer:
                times["connect"].append(timed_ms(newcomer.show, job_id)[0])
    for name, values in times.items():
        note = f"the worst of {len(values)}: {max(values):.0f}"
        report.add(f"{kind}: {name}", statistics.median(values), "ms", note=note)
