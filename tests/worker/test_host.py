"""What a worker offers, and what it measures on its host."""

import asyncio
import threading

import psutil
import pytest
from click.testing import CliRunner
from msgspec.structs import astuple, replace

from tests.worker.rig import is_alive, pid_in, until
from xce.cli.daemons import worker as worker_command
from xce.model.attempts import HostSlice
from xce.model.errors import XceError
from xce.model.limits import MIB
from xce.model.values import LOAD_INDICES, Amount, Label, Reading
from xce.model.worker_messages import ReportLoad, Sensor
from xce.worker import host
from xce.worker.clock import now_ms
from xce.worker.offer_text import parse_labels, parse_resources, parse_taints
from xce.worker.sensors import STALE, Sensors, parse_reading, run_script
from xce.worker.short_commands import CommandFailed


@pytest.mark.parametrize(
    ("source", "visible", "wanted", "expected"),
    [
        ("none", None, None, None),
        ("none", "0,1", None, None),
        ("none", None, 2, ("0", "1")),
        ("program", None, None, ("0", "1", "2")),
        ("driver", None, None, ("0",)),
        ("program", None, 0, ()),
        ("program", "", None, ()),
        ("program", "2, 0,-1,1", None, ("2", "0")),
        ("program", "1,7", None, ("1",)),
        ("program", "GPU-b,GPU-a", 1, ("GPU-b",)),
        ("program", "1", 2, XceError),
    ],
)
def test_gpus_are_found_within_the_workers_own_share(
    tmp_path, monkeypatch, source, visible, wanted, expected
):
    listing = "GPU 0: A\\n  MIG 1g.5gb Device 0\\nGPU 1: B\\nGPU 2: C\\n"
    (tmp_path / "nvidia-smi").write_text(
        f"#!/bin/sh\nprintf '{listing}'; exit {int(source != 'program')}"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "driver/0000:01:00.0").mkdir(parents=True)
    monkeypatch.setattr(host, "NVIDIA_GPUS", tmp_path / source)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    if expected is XceError:
        with pytest.raises(XceError, match="leaves this worker 1 GPU"):
            host.offered_devices(wanted)
    else:
        assert host.offered_devices(wanted) == expected


def test_names_fold_to_lower_case_and_spacing_is_ignored():
    assert parse_labels(["Rack = B=2\r", "ssd", "ssd"]) == (Label("rack", "B=2"), Label("ssd"))
    assert parse_resources([" FPGA = 2 "]) == (Amount("fpga", 2),)
    assert parse_taints(["Team=ML"]) == (Label("Team", "ML"),)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--label =x", "can't name one of"),
        ("--label Type=x", "type is one of XCE's own names"),
        ("--label a=1 --label A=2", "given twice"),
        ("--taint a=\x1b", r"'\x1b' holds a character"),
        ("--resource gpus=1", "--gpus"),
        ("--resource fpga=1.5", "a whole number"),
        ("--resource a=1 --label a=b", "both a label and a resource"),
        ("--gpus -1", "not in the range"),
    ],
)
def test_a_bad_offer_is_a_usage_error(options, words):
    result = CliRunner().invoke(worker_command, ["--config", "missing", *options.split()])
    assert result.exit_code == 2 and words in result.output


@pytest.mark.parametrize(
    ("script", "is_text", "expected"),
    [
        (r"printf '\357\273\277 4.5 \r\n\r\n'", False, 4.5),
        ("echo True", False, 1.0),
        ("sleep 600 & echo 3", False, 3.0),
        (r"printf 'a\033b'", True, r"a\x1bb"),
    ],
)
def test_a_sensors_value_is_read_leniently(script, is_text, expected):
    output = run_script(script, {}, 30_000, threading.Event())
    assert parse_reading(Sensor("s", script, 1, is_text), output).value == expected


@pytest.mark.parametrize(
    ("script", "timeout_ms", "words"),
    [
        ("echo 1; echo down >&2; exit 3", 30_000, "exited with code 3: 'down'"),
        ("echo nan", 30_000, "not a number"),
        ("true", 30_000, "printed 0 lines"),
        ("yes", 30_000, "more than 4096 bytes"),
        ("echo 1; sleep 600", 1, "did not finish within 1ms"),
    ],
)
def test_a_failing_sensor_says_why(script, timeout_ms, words):
    with pytest.raises(CommandFailed, match=words):
        parse_reading(Sensor("s", script, 1), run_script(script, {}, timeout_ms, threading.Event()))


def test_a_value_goes_stale_and_leaves_with_its_sensor():
    async def main():
        news = asyncio.Event()
        sensors = Sensors("w1", news.set)
        sensors.run((Sensor("a/b", "echo $XCE_WORKER $XCE_RESOURCE $XCE_INSTANCE", 60_000, True),))
        try:
            await news.wait()
            assert sensors.read(now_ms()) == ((Reading.of("a/b", "w1 a b"),), ())
            assert sensors.read(now_ms() + 125_000) == ((), (Label("a/b", STALE),))
        finally:
            sensors.run(())
        assert sensors.read(now_ms()) == ((), ())

    asyncio.run(main())


def test_a_worker_reports_its_load_and_sensors_and_gives_out_its_gpus(rig, tmp_path, monkeypatch):
    def latest():
        report = rig.primary.heard(ReportLoad)[-1]
        return {each.name: each.value for each in report.readings}, dict(
            map(astuple, report.problems)
        )

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b,GPU-c,GPU-d")
    (tmp_path / "free").write_text("4")
    sensors = (
        Sensor("lic/east", f"cat {tmp_path}/free", 1),
        Sensor("slow", f"echo $$ > {tmp_path}/slow; exec sleep 600", 60_000),
    )
    # With no heartbeat to ride on, only joins and news cause reports.
    rig.primary.contact = replace(
        rig.primary.contact, heartbeat_interval_ms=100_000, sensors=sensors
    )
    facts = rig.start_agent(gpus=3).facts
    assert facts.gpus == 3 and facts.temporary_bytes == psutil.disk_usage(str(tmp_path)).total
    until(lambda: rig.primary.heard(ReportLoad) and latest()[0].get("lic/east") == 4)
    values, problems = latest()
    assert set(values) == {*LOAD_INDICES, "lic/east"} and problems == {}
    assert 0 <= values["ut"] <= 1 and 0 < values["mem"] * MIB <= facts.memory_bytes
    (tmp_path / "free").unlink()
    assert "exited with code 1" in until(lambda: latest()[1].get("lic/east"))
    assert "lic/east" not in latest()[0]

    for gpus, expected in (((0, 2), b"[GPU-a,GPU-c]\n"), ((), b"[]\n")):
        order = {"hosts": (HostSlice("w0", "", 1, (1,)), HostSlice("w1", "", 1, gpus))}
        assert (
            rig.output(rig.shell("echo [${CUDA_VISIBLE_DEVICES-unset}]", order=order)) == expected
        )
    slow = pid_in(tmp_path / "slow")
    rig.stop_agent()
    assert not is_alive(slow)
