"""The commands for reservations, sessions, roles, volumes and messages, on one real cluster."""

import contextlib
import io
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.processes.cluster import Cluster, wait_for
from tests.processes.forking import run_bash
from xce.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs/reservations.md").read_text()
SITE = re.search(r"<<'END'\n(.*?)END", PAGE, re.DOTALL)[1]  # The queue `queries` caches.


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("lending"), controllers=1)) as site:
        yield site.start(workers=2, settings=SITE)


@pytest.fixture(autouse=True)
def client(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with cluster.client() as client:
        yield client
        for each in client.sessions():
            client.unregister(each.id)
        client.kill(all=True, user="all", signal="KILL")
        client.wait_all(client.jobs())
        client.empty_cache()


@pytest.fixture
def xce(cluster, capsys, monkeypatch):
    """Runs a command in this process, and returns all that it printed, with single spaces."""
    monkeypatch.setenv("XCE_CONFIG", str(cluster.config))
    monkeypatch.setenv("XCE_TIMEOUT", "60s")
    monkeypatch.setenv("LC_CTYPE", "C")
    monkeypatch.delenv("XCE_JOB_ID", raising=False)

    def run(line, code=0):
        with pytest.raises(SystemExit) as caught:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert caught.value.code == code, err
        if "--json" in line:
            return json.loads(out)
        return "\n".join(" ".join(each.split()) for each in (out + err).splitlines())

    return run


@pytest.fixture
def completions(xce, monkeypatch):
    def complete(line):
        with monkeypatch.context() as shell:
            shell.setenv("_XCE_COMPLETE", "bash_complete")
            shell.setenv("COMP_WORDS", f"xce {line} ")
            shell.setenv("COMP_CWORD", str(len(line.split()) + 1))
            return xce("").replace("plain,", "").split()

    return complete


@pytest.fixture
def as_bob(cluster, client, tmp_path):
    token = client.create_token("bob").token
    (tmp_path / "bob.toml").write_text(cluster.config.read_text().replace(cluster.token, token))
    return "--config bob.toml"


def states(reservation):
    return {each["name"]: each["state"] for each in reservation["resources"]}


def test_the_page_prints_what_it_says(cluster, tmp_path):
    program = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    done = run_bash(program, cluster.environment(), cwd=tmp_path)
    assert done.returncode == 0, (done.stdout, done.stderr)
    assert done.stdout.splitlines() == re.findall(r"(?m)^# (.*)", program) != []


def test_a_reservation_from_its_grant_to_its_release(xce, completions):
    held = xce("reserve --count 2 --cpus 2 --mem 100M --on w2 --ttl 10m --wait")
    assert "allocated 2 allocated 4 CPUs, 200M w2" in xce("reservation list")
    assert completions("reservation show") == completions("submit --in") == [held]

    job = xce(f"submit --in {held} --cpus 4 sleep 600")
    wait_for(lambda: xce(f"show {job} --json")["workers"] == ["w2"])
    assert f"Kind: inside reservation {held}" in xce(f"show {job}")
    assert xce("jobs").count(f"placeholder of {held}") == 2
    assert "Jobs inside: 1 running" in xce(f"reservation show {held}")
    assert "needs more CPUs" in xce(f"submit --in {held} --cpus 4.001 true")
    assert "needs more memory" in xce(f"submit --in {held} --tasks 3 --mem 100M true")
    assert xce(f"submit --in {held} --tasks 2 --mem 100M --hold true").isdigit()

    before = xce(f"reservation show {held} --json")
    after = xce(f"reservation renew {held} --ttl 2h --json")
    assert (after["ttl_ms"], after["until"] > before["until"]) == (7_200_000, True)

    assert xce(f"reservation release {held} --json") == {"count": 2}
    assert xce(f"wait {job} --json", 1)[0]["reason"] == f"its reservation {held} is over"
    assert xce(f"reservation release {held}") == "Nothing was left to release."
    assert "is over" in xce(f"submit --in {held} true", 1)
    assert xce("reservation list --json") == []
    assert xce("reservation list --all --json")[-1]["state"] == "released"


def test_an_expansion_answers_for_its_own_resources(xce):
    held = xce("reserve --key first --wait")
    assert xce("reserve --key first") == held
    more = f"reservation expand {held} --name more --key second --wait"
    assert xce(more) == f"Asked for 1 more resource in {held}."
    assert "already has the request" in xce(more)
    assert "no host 'nowhere'" in xce(f"reservation expand {held} --on nowhere", 1)
    xce(f"reservation release {held} --resource more")
    found = xce(f"reservation expand {held} --wait --json")
    assert states(found) == {
        "1": "allocated",
        "more": "released",
        "3": "rejected",
        "4": "allocated",
    }


def test_what_is_not_granted_says_why(xce):
    assert "rejected: there is no host 'w9'" in xce("reserve --on w9", 1)
    assert "waits for hosts to join" in xce("reserve --cpus 5")
    said = xce("reserve --count 9 --max-wait 10ms", 1)
    held = said.split()[0]
    assert f"Withdraw it with: xce reservation release {held}" in said
    assert "no worker is large enough" in xce("reservation list")
    assert xce(f"reservation wait {held} --max-wait 0s --json", 1)["state"] == "pending"
    assert "not granted in time" in xce("reserve --count 9 --patience 10ms --wait", 1)


def test_only_an_operators_future_start_keeps_jobs_out(xce, as_bob):
    whole = "reserve --count 2 --cpus 4 --begin +1h"
    assert "only joins the line at its begin time" in xce(f"{whole} {as_bob}")
    xce(f"wait {xce('submit true')}")
    booked = xce(f"{whole} --user bob")
    assert re.fullmatch(r"r\d+", booked)
    endless = xce("submit true")
    xce(f"wait {xce('submit --time 1m true')}")
    assert xce(f"show {endless} --json")["state"] == "pending"
    xce(f"reservation release {booked} {as_bob}")
    xce(f"wait {endless}")


def test_releasing_by_id_session_and_queue(xce, client, as_bob):
    session = client.register("holder", "engine")
    client.wait_reservation(client.reserve({"count": 2}, session=session, queue="queries"))
    first, second, _ = (xce("reserve --queue queries --wait") for _ in range(3))
    for line in (f"release {first}", "release --queue queries", f"release --session {session}"):
        assert "operator" in xce(f"reservation {line} {as_bob}", 1)

    said = xce(f"reservation release {first} r99999 {second} --no-cache", 1)
    assert "Released 2 resources.\nError: there is no reservation r99999" in said
    assert xce("reservation cache") == "Nothing is cached."
    assert xce(f"reservation release --session {session} --json") == {"count": 2}
    assert [each.kind for each in client.poll(session)][-2:] == ["revoked"] * 2
    assert xce("reservation release --queue queries --json") == {"count": 1}
    assert len(xce("reservation cache --queue queries --json")) == 3
    assert xce("reservation empty-cache --queue normal --json") == {"count": 0}
    assert xce("reservation empty-cache") == "Freed 3 cached resources."
    assert "there is no session s99999" in xce("reservation release --session s99999", 1)


def test_roles_and_volumes(xce, completions, as_bob):
    found = xce("role set spark --weight 2 --cpus 1 --user ann,bob --json")
    assert (found["weight"], found["guarantee"]["cpus"], found["users"]) == (2, 1, ["ann", "bob"])
    assert "That replaces: weight 2; guarantee 1 CPU" in xce("role set spark --weight 3")
    assert "needs operator" in xce(f"role set spark {as_bob}", 1)
    assert completions("role show") == ["spark"]
    assert xce("role reserve spark w1 --cpus 2") == "Role spark now has 2 CPUs reserved on w1."
    assert "spark 3 0 2 CPUs 25%" in xce("role list")
    assert [each["host"] for each in xce("role show spark --json")["reserved"]] == ["w1"]
    assert "has nothing reserved" in xce("role unreserve spark w1 --cpus 2")

    assert "Warning" not in xce("volume create spark w1 data")
    assert "the role 'sprak' is new" in xce("volume create sprak w1 data")
    assert "spark w1 data spark ok" in xce("volume list")
    xce("volume destroy sprak w1 data")
    xce("volume destroy spark w1 data")
    assert all(each["deleting"] for each in xce("volume list --json"))
    xce("role remove spark")
    assert "no role 'hive'" in xce("role show hive", 1)


def test_a_framework_its_task_and_their_messages(xce, client, completions, monkeypatch):
    session = client.register("framework", "demo")
    short, notices = session.partition(".")[0], client.notices(session)
    offer = next(each for each in notices if each.kind == "offer")
    task = {"launch": "first", "command": ["sleep", "600"], "cpus": 0.5}
    job = client.accept_offers(session, offer.offer, task)[0].job_id
    client.suppress_offers(session)
    next(each for each in notices if each.state == "running")
    assert "connected,suppressed" in xce("session list")
    assert completions("session close") == [short]
    assert f"{job} first task of {short}" in xce(f"session show {session}")
    assert [each["id"] for each in xce(f"session show {short} --json")["tasks"]] == [job]

    client.send_to_task(session, "first", "one")
    client.send_to_task(session, "first", "two")
    assert xce(f"message receive --job {job}") == "one"
    monkeypatch.setenv("XCE_JOB_ID", job)
    assert xce("message receive --json")["data"] == "two"
    assert "No message has come" in xce("message receive --max-wait 10ms", 1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xff\0\n")))
    xce("message send -")
    assert next(each for each in notices if each.kind == "message").data == b"\xff\0\n"
    assert "over 16K" in xce(f"message send {'x' * 16_385}", 2)

    xce(f"maintenance schedule {offer.host} --start +1h")
    assert f"demo ({short}) unanswered" in xce("maintenance status")
    client.answer_maintenance(session, offer.host, accept=False)
    assert xce("maintenance status --json")[0]["inverse_offers"][0]["answer"] == "declined"
    xce("maintenance end all")

    assert xce(f"session close {short}") == f"Closed session {short}."
    assert client.wait(job).state == "cancelled"
    assert "there is no session" in xce(f"session show {short}", 1)


def test_a_leased_job_and_its_executor(xce, client):
    session, room = client.register("executor", "far"), {"cpus": 8, "mem": "1G"}
    client.report_site(session, "default", [{"name": "n1", "allocatable": room, "available": room}])
    job = xce("submit --executor-spec '{\x1b}' --namespace lab --annotation a=b --expose 80")
    [lease] = wait_for(lambda: client.lease_jobs(session, wait=5))
    shown = xce(f"show {job}").splitlines()
    assert {"Kind: leased to far", "Namespace: lab", "Executor's spec: {\\x1b}"} < set(shown)
    found = xce(f"session show {session} --json")
    assert (found["nodes"][0]["name"], found["leased"][0]["expose"]) == ("n1@far", [80])
    client.finish_lease(session, lease.id, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reserve --cpus 0", "not a number of CPUs"),
        ("reserve --count 201", "200"),
        ("reserve --ttl 0", "time to live is zero"),
        ("reserve --on w1 --prefer w2", "not both"),
        ("reservation show twelve", "not a reservation"),
        ("reservation release", "Say which reservations"),
        ("reservation release r1 --queue normal", "Say which reservations"),
        ("reservation release --queue=", "is empty"),
        ("reservation release r1 r2 --resource a", "one reservation"),
        ("reservation empty-cache --queue=", "is empty"),
        ("release r1", "Use `xce reservation`"),
        ("session show demo", "not a session"),
        ("role set spark --weight nan", "weight must be"),
        ("role reserve spark w1", "Say how much"),
        ("volume create spark w1 ../up", "can't name a volume"),
        ("message send hello", "not a framework's task"),
    ],
)
def test_wrong_usage_exits_2(xce, line, message):
    assert message in xce(line, 2)
