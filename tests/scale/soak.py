"""A steady load, under which memory, descriptors and disk use must level off. See scripts/soak."""

import contextlib
import itertools
import json
import os
import statistics
import time

import click
import psutil

from tests.scale.site import MIB, new_cluster, patient_client, term_of
from xce.model.errors import InvalidInput
from xce.model.units import parse_duration

SAMPLES = 360
ARRAY_ELEMENTS = 4
# What the last third's mean may exceed the middle third's by: a part of it, plus an amount.
ALLOWANCES = {"memory MiB": (0.01, 0.5), "descriptors": (0, 1), "disk MiB": (0.05, 0.1)}


def settings_for(seconds):
    """Jobs, their history and clients go well within the first third."""
    retain_ms = max(1000, min(60_000, round(seconds * 1000 / 20)))
    return f"""
        [persist]
        finished_retain = "{retain_ms}ms"
        history_retain = "{2 * retain_ms}ms"
        client_retain = "{2 * retain_ms}ms"
        snapshot_interval = "{retain_ms // 4}ms"
        snapshot_wal_size = "256K"
    """


def one_round(cluster, client, number):
    """Return how many jobs ran."""
    job_id = client.submit(["echo", str(number)], name=f"round-{number}", clean_env=True)
    assert client.wait(job_id, timeout=60).state == "succeeded"
    assert client.logs(job_id) == b"%d\n" % number
    held = client.submit(["true"], hold=True, key=f"held-{number}", clean_env=True)
    assert client.why(held).cause == "held"
    assert [job.id for job in client.jobs()] == [held]
    assert client.kill(held) == 1
    with patient_client(cluster.config) as visitor:
        assert [worker.state for worker in visitor.workers()] == ["ok"]
        if number % 4:
            return 1
        array = visitor.submit(["true"], array=range(ARRAY_ELEMENTS), clean_env=True)
        assert visitor.wait(array, timeout=60).counts["succeeded"] == ARRAY_ELEMENTS
        assert visitor.history(limit=10)
    return 1 + ARRAY_ELEMENTS


def daemons_of(cluster):
    found = {name: psutil.Process(process.pid) for name, process in cluster.processes.items()}
    # The keeper detaches itself from the agent.
    (found["w1 keeper"],) = [
        each
        for each in psutil.process_iter(["cmdline"])
        if {"xce.worker.keeper", str(cluster.data("w1"))} <= set(each.info["cmdline"] or ())
    ]
    return found


def disk_bytes(directory):
    total = 0
    for folder, _, names in os.walk(directory):
        for name in (".", *names):
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_blocks * 512
    return total


def sample(cluster, daemons):
    for name, process in daemons.items():
        assert process.status() != psutil.STATUS_ZOMBIE, f"{name} has ended"
        yield (name, "memory MiB"), process.memory_info().rss / MIB
        yield (name, "descriptors"), process.num_fds()
        if name in cluster.processes:
            yield (name, "disk MiB"), disk_bytes(cluster.data(name)) / MIB


def judge(measure, samples, seconds):
    """`samples` are pairs of a time and a value."""
    thirds = [
        [value for at, value in samples if min(2, int(3 * at / seconds)) == third]
        for third in range(3)
    ]
    if not all(thirds):
        return {"thirds": [], "allowed": None, "level": False}
    means = list(map(statistics.fmean, thirds))
    part, amount = ALLOWANCES[measure]
    allowed = means[1] * (1 + part) + amount
    return {"thirds": means, "allowed": allowed, "level": means[2] <= allowed}


def cpu_seconds(daemons):
    return sum(sum(each.cpu_times()[:4]) for each in (*daemons.values(), psutil.Process()))


def soak(seconds, rate):
    with new_cluster() as cluster:
        cluster.start(workers=1, settings=settings_for(seconds))
        client, daemons, series = cluster.client(), daemons_of(cluster), {}
        began, cpu_before, term = time.monotonic(), cpu_seconds(daemons), term_of(cluster)
        jobs = sample_due = 0
        for number in itertools.count():
            jobs += one_round(cluster, client, number)
            time.sleep(max(0, began + (number + 1) / rate - time.monotonic()))
            if (elapsed := time.monotonic() - began) >= sample_due:
                sample_due += seconds / SAMPLES
                for key, value in sample(cluster, daemons):
                    series.setdefault(key, []).append((elapsed, value))
            if elapsed >= seconds:
                break
        cores = (cpu_seconds(daemons) - cpu_before) / elapsed
        assert client.verify().ok
        assert all(each.snapshot_lsn for each in cluster.status().controllers)
        elections = term_of(cluster) - term
    figures = [
        {"process": name, "measure": measure, **judge(measure, samples, seconds), "series": samples}
        for (name, measure), samples in series.items()
    ]
    return {"seconds": elapsed, "jobs": jobs, "cores": cores, "terms": elections, "use": figures}


def show(result):
    print(
        "{jobs} jobs ran in {seconds:.0f} s, on {cores:.2f} cores in all, "
        "with {terms} new terms.".format(**result)
    )
    print(f"{'mean of each third':<24}{'first':>9}{'middle':>9}{'last':>9}{'at most':>9}")
    for each in result["use"]:
        label = f"{each['process']} {each['measure']}"
        if each["thirds"]:
            values = "".join(f"{value:>9.2f}" for value in (*each["thirds"], each["allowed"]))
            print(f"{label:<24}{values}  {'met' if each['level'] else 'missed'}")
        else:
            print(f"{label:<24}  missed: a third has no sample. Give a longer --duration.")


def parse_seconds(text):
    try:
        milliseconds = parse_duration(text)
    except InvalidInput as error:
        raise click.BadParameter(str(error)) from None
    if milliseconds < 1000:
        raise click.BadParameter("A soak takes at least 1s.")
    return milliseconds / 1000


@click.command()
@click.option("--duration", default="1h", type=parse_seconds, metavar="TIME", show_default=True)
@click.option(
    "--rate",
    default=0.5,
    type=click.FloatRange(0.1, 1000),
    show_default=True,
    help="Rounds a second. A round has two jobs on average, a cancel, queries and a new client.",
)
@click.option("--json", "output", type=click.File("w", lazy=False), help="Write every sample here.")
@click.option("--tiny", is_flag=True, help="Only show that it works, in a second. Growth passes.")
def main(duration, rate, output, tiny):
    """Run jobs on three controllers and a worker, and fail unless each process levels off."""
    result = soak(1, 10) if tiny else soak(duration, rate)
    show(result)
    if output:
        json.dump(result, output)
    if not (tiny or all(each["level"] for each in result["use"])):
        raise click.ClickException("Something was still growing in the last third.")


if __name__ == "__main__":
    main(prog_name="scripts/soak")
