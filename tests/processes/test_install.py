"""Installing XCE, and the scripts that set up a checkout. Nothing here uses the network."""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.processes.cluster import wait_for
from tests.processes.sandbox import CHECKOUT, Sandbox, one_message

SOURCES = ("pyproject.toml", "README.md", ".gitignore", "xce", "wal", "schema", "scripts")
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
PIP_INSTALL = ("-m", "pip", "install", "--no-index", "--no-build-isolation")


@pytest.fixture
def box(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        sandbox.environment.pop("PYTHONPATH", None)
        yield sandbox


def succeed(box, *command, **options):
    result = box.execute(*command, **options)
    assert result.returncode == 0, (result.stdout, result.stderr)
    return result.stdout


def copy_sources(target):
    target.mkdir()
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, target / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(CHECKOUT / name, target)
    return target


def read_pins(name):
    lines = (CHECKOUT / f"scripts/requirements-{name}.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if line and not line.startswith("#"))


def needed_by(requirements):
    """The names of these packages, and of all that they depend on."""
    found = set()
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            assert metadata.version(requirement.name) in requirement.specifier
            found |= {canonicalize_name(requirement.name)}
            found |= needed_by(metadata.requires(requirement.name) or [])
    return found


def install_and_run_demo(box, source):
    """Install into a new environment, which borrows only the declared dependencies from ours."""
    prefix = box.root / "installed"
    succeed(box, sys.executable, "-m", "venv", "--without-pip", prefix)
    packages = Path(sysconfig.get_path("purelib", vars={"base": prefix}))
    runtime = needed_by(PROJECT["project"]["dependencies"])
    tools = needed_by([*PROJECT["build-system"]["requires"], "pip"]) - runtime

    def lend(names):
        links = {
            packages / top: distribution.locate_file(top)
            for distribution in map(metadata.distribution, names)
            for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}
        }
        for link, target in links.items():
            link.symlink_to(target)
        return links

    lend(runtime)
    lent_tools = lend(tools)
    assert box.execute(prefix / "bin/python", "-c", "import xce").returncode == 1
    succeed(box, prefix / "bin/python", *PIP_INSTALL, source)
    for link in lent_tools:
        link.unlink()
    shutil.rmtree(box.root / "source")
    assert "ok  every job ran exactly once" in succeed(box, prefix / "bin/xce", "demo")


def test_the_wheel_is_complete_and_runs_the_demo(box):
    source = copy_sources(box.root / "source")
    succeed(
        box, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", box.root, cwd=source
    )
    [wheel] = box.root.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {
        str(path.relative_to(source)).replace("schema/", "xce/wire/schema/")
        for package in ("xce", "wal", "schema")
        for path in (source / package).rglob("*")
        if path.is_file()
    }
    assert held == expected >= {"wal/py.typed", "xce/py.typed", "xce/wire/schema/xce.capnp"}
    install_and_run_demo(box, wheel)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_git_url_installs_and_runs_the_demo(box):
    source = copy_sources(box.root / "source")
    box.environment = {name: value for name, value in box.environment.items() if name[:4] != "GIT_"}
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        succeed(box, *git, *command, cwd=source)
    install_and_run_demo(box, f"git+{source.as_uri()}")


def test_every_dependency_is_pinned():
    run, test = read_pins("run"), read_pins("test")
    project = PROJECT["project"]
    assert needed_by(project["dependencies"] + PROJECT["build-system"]["requires"]) <= run.keys()
    assert needed_by(project["optional-dependencies"]["dev"]) <= run.keys() | test.keys()


def test_scripts_say_when_python_is_missing(box):
    checkout = copy_sources(box.root / "checkout")
    (box.root / "bin").mkdir()
    for tool in ("dirname", "readlink", "cat", "cksum"):
        (box.root / "bin" / tool).symlink_to(shutil.which(tool))
    box.environment["PATH"] = str(box.root / "bin")
    assert "needs Python 3.11 or later" in one_message(box.execute(checkout / "scripts/xce"))

    (box.root / "bin/python3.12").symlink_to(sys.executable)
    (box.root / "ensurepip.py").write_text("raise ImportError")
    assert "python3-venv" in one_message(box.execute(checkout / "scripts/test"))


def test_scripts_set_up_once_and_again_when_the_pins_change(box):
    """The real scripts, around a package that has a build backend of its own and needs no index."""
    checkout = box.root / "a checkout"
    shutil.copytree(CHECKOUT / "scripts", checkout / "scripts")
    (checkout / "xce.py").write_text("import sys; print(sys.argv[1:])")
    (checkout / "backend.py").write_text(BACKEND)
    (checkout / "pyproject.toml").write_text(
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
    )
    pins = checkout / "scripts/requirements-run.txt"
    pins.write_text("")
    box.environment |= {"XCE_PYTHON": sys.executable, "PIP_NO_INDEX": "1"}

    def run(_=None):
        return box.execute(checkout / "scripts/xce", "two words")

    def interrupt_a_set_up():
        script = box.start(program=[checkout / "scripts/xce"])
        assert "Setting up" in script.stdout.readline()
        wait_for(lambda: not (checkout / ".venv-run/ready").exists())
        wait_for((checkout / ".venv-run/bin/python").exists)
        os.killpg(script.pid, signal.SIGKILL)

    interrupt_a_set_up()
    with ThreadPoolExecutor() as pool:
        results = [*pool.map(run, range(2)), run()]
    assert [result.stdout for result in results] == ["['two words']\n"] * 3
    assert sum("Setting up" in result.stderr for result in results) == 1
    assert results[2].stderr == ""

    pins.write_text("# Changed.")
    interrupt_a_set_up()


BACKEND = """
import os, zipfile

def build_editable(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{directory}/xce-0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("xce.pth", os.getcwd())
        wheel.writestr("xce-0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: xce\\nVersion: 0")
        wheel.writestr("xce-0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("xce-0.dist-info/RECORD", "")
    return "xce-0-py3-none-any.whl"
"""


@pytest.mark.parametrize(("ci", "code"), [("true", 1), ("", 0)])
def test_a_skip_fails_only_in_ci(tmp_path, ci, code):
    (tmp_path / "test_it.py").write_text("import pytest\ndef test_it(): pytest.skip('no tool')")
    plugins = ("--disable-plugin-autoload", "-p", "xdist", "-p", "scripts.no_skips")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--numprocesses", "1"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == code and "1 skipped" in result.stdout
