import asyncio
import json
import re

import psutil
import pytest

from tests.lending.test_supply import Cloud
from tests.processes.cluster import wait_for
from xce.bridges.provider import errands
from xce.bridges.provider.contract import read_templates, worker_options
from xce.bridges.provider.errands import Errands, Outcome
from xce.bridges.provider.script import ScriptedHosts
from xce.model.errors import InvalidInput, XceError
from xce.model.providers import HostPhase, ProvidedHost, Template
from xce.model.values import Amount, Label
from xce.policy.diagnosis import why_never
from xce.state.shapes import Shape

SMALL = '{"templates": [{"name": "small", "cpus": 2, "mem": "1G", "data": [1]}]}'
TEMPLATE = Template("small", 2, 2**30)


@pytest.mark.parametrize(
    "output",
    [
        SMALL.encode("utf-8-sig") + b"\r\n",
        SMALL.encode("utf-16"),
        SMALL.replace("2", "2.0").encode(),
        SMALL.replace('"cpus": 2', '" CPUs": "2"').replace('"1G"', "1024").encode(),
    ],
)
def test_templates_are_read_as_scripts_print_them(output):
    assert read_templates(output)["small"].template == TEMPLATE


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("", "printed nothing"),
        ("Logging in...\n" + SMALL, "not JSON at line 1, column 1"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "must be a JSON object"),
        ('{"templates": []}', "a list of 1 to 16"),
        (SMALL.replace("cpus", "cpu"), "template 1 has the unknown key 'cpu'. Did you mean cpus?"),
        (SMALL.replace('"data"', '"cpus"'), "'cpus' is given twice"),
        (SMALL.replace("2", "null"), "template 1 has no `cpus`"),
        (SMALL.replace("1G", "lots"), "template 1: 'lots' is not a size"),
        (SMALL.replace("}]", '}, {"name": "small", "cpus": 1}]'), "two templates have one name"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_templates_are_explained(output, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        read_templates(output.encode())


@pytest.mark.parametrize("key", ["name", "cpus", "mem", "gpus", "labels", "taints", "resources"])
@pytest.mark.parametrize("value", [True, -1.5, [[]], {"a": {}}, float("nan"), "\ud800"], ids=ascii)
def test_a_value_of_the_wrong_type_is_refused(key, value):
    output = json.dumps({"templates": [{"name": "small", "cpus": 1, key: value}]})
    with pytest.raises(InvalidInput, match="template 1"):
        read_templates(output.encode())


def test_a_workers_options_spell_out_its_template():
    template = Template("a", 2, 0, 1, (Label("zone", "b"),), (Label("spot"),), (Amount("disk", 3),))
    expected = "--name=h --cpus=2 --gpus=1 --label=zone=b --taint=spot --resource=disk=3"
    assert worker_options("h", template) == expected.split()


def start_with(tmp_path, body, timeout_ms=60_000):
    script = tmp_path / "cloud"
    script.write_text(
        f"#!/bin/sh\ncd {tmp_path}\n[ $1 = templates ] && exec echo '{SMALL}'\n{body}"
    )
    script.chmod(0o700)
    hosts = ScriptedHosts("cloud", script, 60_000)
    asyncio.run(hosts.templates())
    hosts._timeout_ms = timeout_ms
    asyncio.run(hosts.start("cloud-1", TEMPLATE))


def test_a_script_gets_its_request_and_may_leave_a_daemon_with_its_output(tmp_path):
    start_with(tmp_path, "cat > request; sleep 600 & echo $! > pid")
    psutil.Process(int((tmp_path / "pid").read_text())).kill()
    assert json.loads((tmp_path / "request").read_text()) == {
        "provider": "cloud",
        "host": "cloud-1",
        "template": json.loads(SMALL)["templates"][0],
        "worker_options": ["--name=cloud-1", "--cpus=2", "--gpus=0", "--mem=1073741824B"],
    }


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo first >&2; echo no quota >&2; exit 3", "start: it exited with code 3: 'no quota'"),
        ("""echo '{"problem": "out of stock"}'""", "out of stock"),
        ("echo Started!", "not JSON"),
        ("kill -9 $$", "got signal 9"),
        ("head -c 1048577 /dev/zero >&2", "printed over 1M"),
    ],
)
def test_a_scripts_failure_is_explained(tmp_path, body, message):
    with pytest.raises(XceError, match=re.escape(message)):
        start_with(tmp_path, body)


def test_a_script_that_hangs_is_killed_with_its_children(tmp_path):
    with pytest.raises(XceError, match="killed after 200ms"):
        start_with(tmp_path, f"sh -c 'sleep 600; :' {tmp_path}/child; :", timeout_ms=200)

    def is_gone():
        lines = (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))
        return not any(f"{tmp_path}/child" in line for line in lines)

    wait_for(is_gone)


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [(None, 0, "no such file"), ("#!/bin/sh\n", 0o600, "chmod"), ("#!/bin/sh\r\n", 0o700, "Unix")],
)
def test_a_script_that_cannot_run_is_explained(tmp_path, text, mode, message):
    if text:
        (tmp_path / "cloud").write_bytes(text.encode())
        (tmp_path / "cloud").chmod(mode)
    with pytest.raises(XceError, match=message):
        asyncio.run(ScriptedHosts("cloud", tmp_path / "cloud", 1000).templates())


class Recorder:
    def __init__(self):
        self.calls, self.gate = [], asyncio.Event()

    async def start(self, host, template):
        self.calls.append(("start", host))
        await self.gate.wait()

    async def give_back(self, host):
        self.calls.append(("return", host))
        raise XceError("busy")


def rows(phase, *names, template="small"):
    return [ProvidedHost(name, "cloud", template, phase, 0) for name in names]


def test_a_host_has_one_errand_at_a_time_and_a_failed_return_is_tried_ever_later():
    async def scenario():
        hosts = Recorder()
        work = Errands(hosts, [TEMPLATE], lambda: None)

        async def turn(phase, now_ms):
            work.begin(rows(phase, "a"), now_ms)
            await asyncio.sleep(0)
            return work.outcomes()

        assert not (await turn(HostPhase.WANTED, 0) or await turn(HostPhase.UNWANTED, 0))
        hosts.gate.set()
        await asyncio.sleep(0)
        # Until the cluster has been told, its row still says that it is wanted.
        assert await turn(HostPhase.WANTED, 0) == [Outcome("a", False, "")]
        work.settle(Outcome("a", False, ""), 0)
        for now_ms in (0, 1000, 3000, 7000):
            assert await turn(HostPhase.UNWANTED, now_ms) == [Outcome("a", True, "busy")]
            work.settle(Outcome("a", True, "busy"), now_ms)
            assert await turn(HostPhase.UNWANTED, 2 * now_ms + 999) == []
        assert hosts.calls == [("start", "a")] + [("return", "a")] * 4

    asyncio.run(scenario())


def test_errands_are_bounded_and_a_stop_leaves_the_slow_ones_unreported():
    async def scenario():
        hosts = Recorder()
        work = Errands(hosts, [TEMPLATE], lambda: None)
        gone = rows(HostPhase.WANTED, "old", template="gone")
        work.begin(gone + rows(HostPhase.WANTED, *"abcdefghijk"), 0)
        await work.finish(0.01)
        assert len(hosts.calls) == errands.AT_ONCE - 1
        assert work.outcomes() == [Outcome("old", False, "there is no template gone any more")]

    asyncio.run(scenario())


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("job", "is_hopeless"),
    [
        ({"gpus": 1}, False),
        ({"require": "select[zone==b]"}, False),
        ({"minimum_tasks": 30, "maximum_tasks": 30}, False),
        ({"minimum_tasks": 60, "maximum_tasks": 60}, True),
        ({"millicpus": 9000}, True),
        ({"require": "select[zone==c]"}, True),
        ({"queue": "home"}, True),
        ({"resources": (Amount("licence", 1),)}, False),
        ({"resources": (Amount("licence", 2),)}, True),
    ],
)
def test_a_submit_does_not_warn_of_a_job_that_a_template_suits(workers, job, is_hopeless):
    cloud = Cloud(workers)
    shape = Shape.of(cloud.state.jobs.rows[cloud.submitted(**job)])
    assert bool(why_never(cloud.state, cloud.outlook, shape)) == is_hopeless
