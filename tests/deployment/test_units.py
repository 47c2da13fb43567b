import os
import re
import shlex
import shutil
import subprocess
from importlib import import_module

import pytest

from tests.processes.sandbox import Sandbox, contents, one_message
from xce.cli.main import COMMANDS
from xce.net.unit_files import unit_texts

ANALYZE = shutil.which("systemd-analyze")
needs_systemd = pytest.mark.skipif(not ANALYZE, reason="systemd-analyze is not installed")
INIT = ("init", "lab", "--controller", "c1=127.0.0.1:7301")


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


def analyze(*arguments):
    """What it complains of. A key that it does not know leaves its exit code at 0."""
    done = subprocess.run([ANALYZE, *arguments], capture_output=True, text=True, check=False)
    ours = [line for line in done.stderr.splitlines() if "xce-" in line]
    return "\n".join(ours) or (done.returncode and done.stdout + done.stderr)


@needs_systemd
@pytest.mark.parametrize("odd_path", [None, "my tools/100%n $HOME;é/xce"])
def test_systemd_accepts_the_units(box, odd_path):
    if odd_path:
        (program := box.root / odd_path).parent.mkdir(parents=True)
        program.symlink_to("/bin/true")
    steps = box.run(*INIT, *(("--program", str(program)) if odd_path else ())).stderr
    assert "systemctl enable --now xce-controller@c1" in steps and "xce api --config" in steps
    units = sorted((box.root / "lab/systemd").iterdir())
    assert [unit.stem for unit in units] == [
        *("xce-api", "xce-controller@", "xce-submit-host", "xce-worker")
    ]
    assert not analyze("verify", *units)


@needs_systemd
@pytest.mark.parametrize(
    ("right", "wrong"), [("WatchdogSec", "WatchDogSec"), ("=notify", "=told"), ("/true", "/gone")]
)
def test_it_does_not_accept_a_broken_one(tmp_path, right, wrong):
    unit = tmp_path / "xce-worker.service"
    unit.write_text(unit_texts(["/bin/true"])[unit.name].replace(right, wrong))
    assert wrong.strip("=") in analyze("verify", unit)


@pytest.mark.parametrize("text", unit_texts(["/bin/xce"]).values(), ids=unit_texts(["/bin/xce"]))
def test_each_command_line_is_one_that_xce_takes(text):
    line = re.search(r"(?m)^ExecStart=(.*) \$XCE_OPTIONS$", text)[1]
    for name, value in re.findall(r"(?m)^Environment=(\w+)=(.*)", text):
        line = line.replace(f"${{{name}}}", value)
    _, role, *arguments = shlex.split(line)
    command = getattr(import_module(COMMANDS[role].module), COMMANDS[role].attribute)
    assert command.make_context(role, arguments).params["config"].endswith(f"/{role}.toml")


@pytest.mark.parametrize("program", ["xce", "/a\nExecStop=/b", '/a"b', "/opt/", "/" + "x" * 5000])
def test_a_program_that_systemd_cannot_run_is_refused(box, program):
    assert "systemd can't run" in one_message(box.attempt(*INIT, "--program", program), 2)
    assert not (box.root / "lab").exists()


def test_a_path_that_the_sandbox_hides_is_pointed_out(box):
    assert "hides" in box.run(*INIT, "--program", "/home/me/bin/xce").stderr
    shutil.rmtree(box.root / "lab")
    assert "hides" not in box.run(*INIT, "--program", "/homely/xce").stderr
    assert os.stat(box.root / "lab").st_mode & 0o777 == 0o700


def test_a_refused_init_leaves_no_units(box):
    (box.root / "lab").mkdir()
    (box.root / "lab/worker.toml").write_text("mine")
    before = contents(box.root)
    assert "already holds" in one_message(box.attempt(*INIT))
    assert contents(box.root) == before and not (box.root / "lab/systemd").exists()
