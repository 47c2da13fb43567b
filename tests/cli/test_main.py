"""The frame of the command line: help, usage errors and exit codes. No cluster runs."""

import os
import socket
import subprocess
import sys

import pytest

from xce.cli.main import COMMANDS, main
from xce.cli.render import print_table
from xce.model.version import RELEASE
from xce.net.founding import found_cluster


@pytest.fixture
def xce(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, against a cluster whose one controller is down."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        found_cluster(tmp_path, "lab", {"c1": f"127.0.0.1:{refusing.getsockname()[1]}"}, "user")
        monkeypatch.setenv("XCE_CONFIG", str(tmp_path / "client.toml"))
        monkeypatch.setenv("XCE_TIMEOUT", "0.02")
        monkeypatch.setenv("LC_CTYPE", "C")
        monkeypatch.chdir(tmp_path)

        def run(*arguments):
            with pytest.raises(SystemExit) as caught:
                main(arguments)
            return (caught.value.code, *capsys.readouterr())

        yield run


def test_help_lists_every_command_by_section(xce):
    code, out, _ = xce("--help")
    assert code == 0
    assert out.index("Jobs:") < out.index("  submit ") < out.index("The cluster:")
    assert all(name in out for name in COMMANDS)
    assert xce("--version") == (0, f"xce {RELEASE}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(xce, name):
    code, out, _ = xce(name, "-h")
    assert code == 0
    assert out.startswith(f"Usage: xce {name} ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sumbit", "Did you mean 'submit'?"),
        ("cancel 1", "Did you mean 'kill'?"),
        ("jobs 1", "`xce show ID`"),
        ("submit", "nothing to run"),
        ("submit --shell a b", "Put it in quotes"),
        ("submit --shell a --script b", "not both"),
        ("submit --cpu 2 true", "--cpus"),
        ("submit --cpus 0 true", "not a number of CPUs"),
        ("submit --mem 2X true", "not a size"),
        ("submit --time 1:30 true", "1h30m"),
        ("submit --retries -1 true", "from 0 to 100"),
        ("submit --env NOT_SET_ANYWHERE true", "is not set here"),
        ("submit --on-partition go true", "replace, stop, wait"),
        ("submit --shell=", "empty"),
        ("show abc", "not a job id"),
        ("kill 1 --signal NOPE", "not a signal"),
        ("kill", "Say which jobs"),
        ("kill --set=", "is empty"),
        ("kill 1 --queue night", "not both"),
        ("hold 12[5-1]", "column"),
        ("modify 1", "nothing to change"),
        ("modify --set a", "--where-set"),
        ("submit --require select[mem>] true", "  select[mem>]\n             ^"),
        ("wait", "either ids or --set"),
        ("jobs --array 12.1", "Give its array, 12"),
        ("set show a --since never", "'never'"),
        ("up --mem 0", "more than 0"),
        ("jobs --state done", "pending, held"),
        ("jobs --timeout 0", "too short"),
        ("--timeout soon jobs", "not a duration"),
    ],
)
def test_wrong_usage_exits_2(xce, arguments, message):
    code, out, err = xce(*arguments.split())
    assert (code, out) == (2, "")
    assert message in err


def test_a_wrong_file_exits_1_and_is_named(xce, tmp_path):
    (tmp_path / "job.sh").write_text("#!/bin/sh\n#XCE --mem lots\n")
    for arguments, message in [
        ("submit --script job.sh", "Error: job.sh: Line 2: 'lots' is not a size."),
        ("submit --script none.sh", "Error: none.sh: No such file or directory."),
        ("submit --script /dev/zero", "Error: /dev/zero: The script is over 4M."),
        ("jobs --config none.toml", "Error: none.toml"),
    ]:
        code, out, err = xce(*arguments.split())
        assert (code, out) == (1, "")
        assert err.startswith(message)


@pytest.mark.parametrize(
    ("arguments", "waited"),
    [
        ("jobs", "20ms"),
        ("--timeout 30ms jobs", "30ms"),
        ("run --timeout .04 true", "40ms"),
        ("--timeout 1h --config none submit --timeout 50ms --config client.toml true", "50ms"),
    ],
)
def test_no_primary_exits_3_after_the_nearest_timeout(xce, arguments, waited):
    code, out, err = xce(*arguments.split())
    assert (code, out) == (3, "")
    assert err.startswith(f"Error: No primary answered within {waited}:")


def test_a_wrong_timeout_variable_is_named(xce, monkeypatch):
    monkeypatch.setenv("XCE_TIMEOUT", "soon")
    code, _, err = xce("jobs")
    assert code == 2
    assert "$XCE_TIMEOUT: 'soon' is not a duration" in err


def test_tables_escape_text_and_align_wide_characters(capsys):
    print_table(("NAME", "N"), [("日本語", 0), ("a\x1b\n", None)])
    assert capsys.readouterr().out == "NAME     N\n日本語   0\na\\x1b\\n  -\n"


def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "xce", "jobs", "--help"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device.\n")


def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "xce", "jobs", "--help"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_submit_loads_nothing_that_only_daemons_need():
    program = "import sys, xce.cli.main, xce.cli.submit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = ("cryptography", "psutil", "uvloop", "xce.net.connection", "xce.state", "xce.worker")
    heavy += ("urllib", "zoneinfo", "xce.model.requirement_text", "xce.model.condition_text")
    assert "xce.client.blocking_base" in loaded
    assert [name for name in loaded if name.startswith(heavy)] == []
