"""The history on real processes, as users and admins meet it."""

import asyncio
import csv
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.processes.cluster import free_address, wait_for
from xce import AsyncClient, InvalidInput
from xce.cli.history import csv_cell, history, usage

PAGE = (Path(__file__).parents[2] / "docs" / "history.md").read_text()
SETTINGS = '[persist]\nfinished_retain = "100ms"\nsnapshot_wal_size = "4K"\nsnapshots_kept = 1\n'
HOSTILE = '=HYPERLINK("x")\x1b[2J\r\n'


def run_examples(cluster):
    environment = cluster.environment()
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    for language, interpreter in {"sh": ["bash", "-e"], "python": [sys.executable]}.items():
        program = "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))
        printed = subprocess.check_output(
            [*interpreter, "-c", program], env=environment, cwd=cluster.directory, text=True
        )
        assert printed.splitlines() == re.findall(r"(?m)^ *# (.*)", program) != []


def test_forgotten_jobs_outlast_a_failover_damage_and_a_replaced_controller(new_cluster):
    cluster = new_cluster().start(settings=SETTINGS)
    client = cluster.client()
    run_examples(cluster)
    good = client.submit(["sleep", "0.1"], name="first", cpus=2, project="p", labels={"k": "v"})
    bad = client.submit(["sh", "-c", "exit 3", HOSTILE], name="=1+1")
    array = client.submit(["true"], array="1-1000000", hold=True)
    client.kill(array)
    client.wait_all([good, bad, array])
    wait_for(lambda: not client.jobs(all=True), "the state to forget them")
    client.submit(["true"], hold=True, description="x" * 4000)  # So that the log is trimmed.
    client.snapshot()
    before = client.history(), client.usage(by="project")
    assert (len(before[0].jobs), before[0].warning) == (5, None)
    assert sum(row.jobs for row in before[1].rows) == 1_000_004

    damaged, gone = cluster.standbys()[0], cluster.primary()
    cluster.kill(damaged)
    for path in (cluster.data(damaged) / "history").iterdir():
        path.write_bytes(b"junk" * 1024)
    cluster.start_controller(damaged)
    cluster.wait_until_healthy()
    cluster.kill(gone)
    client.remove_controller(gone)
    shutil.rmtree(cluster.data(gone))
    client.add_controller("c4", free_address())
    cluster.start_controller("c4")
    cluster.wait_until_healthy()
    for name in (damaged, "c4"):
        client.transfer_primary(name)
        wait_for(lambda: not client.history().warning, f"the history of {name} to be whole")
        assert (client.history(), client.usage(by="project")) == before
        assert "the history is whole again" in cluster.log(name)
    assert (cluster.data(damaged) / "history-damaged-1").is_dir()

    assert cluster.json("show", bad)["exit_code"] == client.wait(bad).exit_code == 3
    assert [job["id"] for job in cluster.json("wait", good, bad, code=1)] == [good, bad]
    assert cluster.json("why", bad)["state"] == "failed"
    assert client.show(f"{array}.999999").state == "cancelled"
    follower = client.submit(["true"], after=f"done(first) && exit({bad}, 3)")
    assert client.wait(follower).state == "succeeded"
    elements = client.history(array=array, limit=300)
    assert (elements.jobs[-1].id, elements.more) == (f"{array}.300", True)
    check_formats(cluster, good, bad)
    check_a_newer_format_is_refused(cluster, damaged)


def check_formats(cluster, good, bad):
    async def labelled():
        async with AsyncClient(config=cluster.config) as client:
            return await client.history(labels={"k": "v"})

    assert [job.id for job in asyncio.run(labelled()).jobs] == [good]
    assert [job["id"] for job in cluster.json("history", "--label", "k", "--since=1h")] == [good]
    rows = csv.DictReader(cluster.xce("history", "--csv").stdout.splitlines())
    assert {row["id"]: row["name"] for row in rows}[bad] == "'=1+1"
    table = cluster.xce("history", "-n", "2")
    assert len(table.stdout.splitlines()) == 3 and "--limit 0" in table.stderr
    (row,) = cluster.json("usage", "--project", "p", "--by", "None")
    assert row["claimed_cpu_ms"] == 2 * row["run_ms"] >= 200 and row["user"] is None
    table = cluster.xce("usage", "--period", "Year", "--time-zone", "asia/tokyo")
    assert table.stdout.split()[:3] == ["PERIOD", "USER", "JOBS"] and "Asia/Tokyo" in table.stderr
    assert "can't be grouped by 'day'" in cluster.xce("usage", "--by", "day", code=2).stderr
    client = cluster.client()
    for method, options, words in (
        (client.history, {"since": "01/02/2026"}, "2026-01-02"),
        (client.history, {"since": "1h", "until": "2h"}, "is not after"),
        (client.history, {"state": "running"}, "`xce jobs` lists those"),
        (client.history, {"array": "3.1"}, "its array's id, 3"),
        (client.usage, {"period": "hour"}, "day, week"),
        (client.usage, {"time_zone": "Mars"}, "is not a time zone"),
    ):
        with pytest.raises(InvalidInput, match=words):
            method(**options)


def check_a_newer_format_is_refused(cluster, name):
    cluster.kill(name)
    with closing(sqlite3.connect(cluster.data(name) / "history" / "history.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    cluster.start_controller(name)
    assert cluster.processes.pop(name).wait(60) == 1
    assert "its history has format 2" in cluster.log(name)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (HOSTILE, '\'=HYPERLINK("x")\\x1b[2J\\r\\n'),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("\t+1", "\\t+1"),
        ("a;-2", "a;'-2"),
        ("a-2=b", "a-2=b"),
        (["w1", "w2"], "w1 w2"),
        (-2, -2),
    ],
)
def test_text_in_csv_stays_text(value, cell):
    assert csv_cell(value) == cell


def test_the_page_names_every_option():
    own = {option.opts[0] for command in (history, usage) for option in command.params}
    assert {name for name in own if f"`{name}" not in PAGE} == {"--config", "--timeout"}
